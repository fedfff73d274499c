// Divides a module between the CPU and a delegate: an NPU or a plug-in, which claims layers and
// compiles each partition of them to a payload.
#pragma once

#include <map>
#include <set>

#include "compiler/backends/backend.h"
#include "compiler/interchange/network/builder.h"
#include "compiler/ops/external.h"
#include "format/external.h"
#include "runtime/kernel.h"

namespace rushlight::delegate {

/// The most inputs and outputs of a partition. Its step also has the payload and the scratch.
inline constexpr size_t kMostBorders = kMaxOperands - kPayloadParts - 1;

/// rushlight::NpuJob has the meanings.
struct Payload {
  std::string_view format;
  std::vector<uint8_t> code;
  std::vector<uint8_t> weights;
  std::vector<uint8_t> kernels;
  int64_t scratch_bytes = 0;
  std::vector<int64_t> offsets;
};

struct Delegate {
  /// Of its steps: one of format/external.h's.
  std::string_view backend;
  std::string_view target;
  network::Obstacle obstacle;
  /// May be null. As network::BuildOptions::accepts.
  std::function<bool(const network::Network& network)> accepts;
  std::function<Payload(const network::Network& network)> compile;
};

/// A method's graph with the units that a delegate claims of it.
struct Candidates {
  Candidates(const Method& method, const network::Obstacle& obstacle, const PassOptions& options);

  /// Why a node that is in no partition stays on the CPU.
  std::string reason_for(const Node& node) const;
  /// The same, as a line of a list that names the node.
  std::string misfit(const Node& node) const;

  GraphPtr graph;
  network::Units units;
};

/// Whether the unit alone is worth a call of a delegate.
bool computes(const network::Unit& unit);
/// Whether the node is a view or a conversion, which stays on the CPU only if its neighbours do.
bool follows_its_neighbours(const Node& node);
/// A call with the network's inputs and outputs, and no payload yet.
ExternalCall call_of(std::string_view backend, const network::Network& network, Values inputs);
/// The first of the lines, each indented on a line of its own.
std::string list_of_misfits(const std::set<std::string>& lines);

struct Partitioned {
  /// Each partition is a call of the delegate's driver.
  Module delegated;
  /// Each partition is the network that its payload was made from, lifted back into the graph.
  Module simulated;
  /// Why work stays on the CPU, by the source that its nodes have been given.
  std::map<SourcePtr, std::string> reasons;
  /// Candidates::misfit of each node that computes on the CPU.
  std::set<std::string> misfits;
};

Partitioned partition(const Module& module, const Delegate& delegate, const Stages& stages);

/// The plan that calls the delegate, with its reason on each step that stays on the CPU. Unless the
/// options leave it out, the plan that simulates the delegate comes with it.
LoweredProgram plan(Partitioned parts, const Delegate& delegate, Stages& stages);

}  // namespace rushlight::delegate
