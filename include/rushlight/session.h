// The mutable half of running a program: working memory and model state.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "rushlight/program.h"

namespace rushlight {

/// Told of each step as it runs, for profiles and comparisons.
class StepObserver {
 public:
  /// `step` is an index for MethodInfo::step. The views are valid only during the call.
  virtual void before_step(int step) = 0;
  virtual void after_step(int step, std::span<const TensorView> inputs,
                          std::span<const TensorView> outputs) = 0;
  /// Instead of those two for a step on the GPU, once its partition has run. The time is the GPU's.
  virtual void after_device_step(int /*step*/, double /*seconds*/) {}

 protected:
  ~StepObserver() = default;
};

/// Called on a call's own thread before each step. If it returns true, the call is cancelled.
struct CancelCheck {
  bool (*is_requested)(void* context) = nullptr;
  void* context = nullptr;
};

class Accelerator;
class Interpreter;

/// Runs the methods of one program, one call at a time. Give each thread a session of its own.
///
/// A session allocates only when a call needs more memory than any call before it.
class Session {
 public:
  /// All of these must outlive the session, and stay at their addresses. Only steps on a GPU need
  /// the accelerator, which Model supplies.
  ///
  /// The seed fixes the random operators. By default it comes from the operating system, and is 0
  /// where there is none.
  static Result<Session> create(const Program& program, Allocator& allocator, Executor& executor,
                                Accelerator* accelerator = nullptr,
                                std::optional<uint64_t> seed = std::nullopt);

  Session(Session&& other) noexcept = default;
  Session& operator=(Session&& other) = delete;
  ~Session();

  /// Inputs are checked against the signature and read by their own strides; row-major ones are
  /// not copied. An input that the method mutates is written to.
  Status run(int method, std::span<const TensorView> inputs);
  /// The same, with a buffer of the caller's for each output, or an empty span where the session's
  /// own memory is to serve. The last kernel writes straight to it, unless the output is part of a
  /// larger tensor or repeats another output: those are copied.
  Status run(int method, std::span<const TensorView> inputs,
             std::span<const std::span<std::byte>> buffers);

  /// A browser cannot wait for its GPU. There, `run` and `resume` may succeed with the call still
  /// in progress. Its inputs must stay in place until it has ended or been cancelled.
  bool is_suspended() const;
  /// Goes on with that call, once the device's results have arrived.
  Status resume();
  /// Makes the call in progress, if any, end before its next step with ErrorCode::kCancelled. Any
  /// thread may call it. The model's state may then be partly updated.
  void cancel();
  void set_cancel_check(CancelCheck check);

  /// The row-major results of the latest successful call, valid until the next call.
  std::span<const TensorView> outputs() const;

  /// Puts the model's state back to what it was at export, and starts its random numbers over.
  void reset();

  /// Copies the states whose names start with `prefix`, by default all, to a buffer of exactly
  /// `saved_state_size(prefix)` bytes. A state's name is that of its buffer in the module.
  Status save_state(std::span<std::byte> to, std::string_view prefix = {});
  size_t saved_state_size(std::string_view prefix = {}) const;
  /// Puts those states back, and leaves the others. The bytes may come from any session of the same
  /// file on the same backend. Any others are refused.
  Status restore_state(std::span<const std::byte> saved);

  /// Null for none.
  void set_observer(StepObserver* observer);

 private:
  explicit Session(Block memory) : memory_(std::move(memory)) {}
  Interpreter& interpreter() const;

  Block memory_;  // Holds the Interpreter.
};

}  // namespace rushlight
