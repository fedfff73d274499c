// The partitioning algorithm that all backends share.
//
// A graph runs in phases that alternate between the host (even) and the device (odd). Each task is
// scheduled as soon as possible, which minimizes the number of phases in linear time. No path
// leaves a phase and returns to it, so each of the device's phases can run as one partition.
#pragma once

#include <algorithm>

#include "compiler/partition/sides.h"

namespace rushlight {

/// A piece of work to schedule. The caller numbers the values, densely from 0.
struct Task {
  const Node* node;
  Side side;
  std::vector<int> inputs;
  std::vector<int> outputs;
  /// No task that `add` gets after a fence goes in an earlier phase than the fence.
  bool is_fence = false;
};

/// Tasks must be added in topological order.
class Phases {
 public:
  /// Appends the task to the first phase of its side that is not before its inputs, the latest
  /// fence, or `earliest`. Returns that phase.
  int add(Task task, int earliest = 0) {
    return hoist(std::move(task), std::max(earliest, fence_));
  }

  /// Like `add`, but the task may go ahead of the latest fence.
  int hoist(Task task, int earliest = 0) {
    int phase = earliest;
    for (const int input : task.inputs) phase = std::max(phase, phase_of(input));
    if ((phase % 2 == 1) != (task.side == Side::kDevice)) ++phase;
    if (task.is_fence) fence_ = phase;
    for (const int output : task.outputs) {
      if (output >= std::ssize(phase_of_)) phase_of_.resize(output + 1);
      phase_of_[output] = phase;
    }
    if (phase >= std::ssize(tasks_)) tasks_.resize(phase + 1);
    tasks_[phase].push_back(std::move(task));
    return phase;
  }

  /// The phase that computes a value, or 0 if no task does.
  int phase_of(int value) const { return value < std::ssize(phase_of_) ? phase_of_[value] : 0; }
  /// The phase of the latest fence.
  int fence() const { return fence_; }
  /// The tasks of each phase, in the order in which they were added.
  const std::vector<std::vector<Task>>& tasks() const { return tasks_; }

 private:
  std::vector<int> phase_of_;
  std::vector<std::vector<Task>> tasks_;
  int fence_ = 0;
};

}  // namespace rushlight
