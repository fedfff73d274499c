// Divides a module between the CPU and a delegate: an NPU or a plug-in, which claims layers and
// compiles each partition of them to a payload.
#pragma once

#include <map>
#include <set>

#include "compiler/backends/backend.h"
#include "compiler/interchange/network/builder.h"
#include "format/external.h"
#include "runtime/kernel.h"

namespace rushlight::delegate {

/// Limits a partition's inputs plus outputs. Its step needs further operands for payload and
/// scratch.
inline constexpr size_t kMaxPartitionOperands = kMaxOperands - kPayloadParts - 1;

/// A compiled partition. The fields are documented in rushlight::NpuJob.
struct Payload {
  std::string_view format;
  std::vector<uint8_t> code;
  std::vector<uint8_t> weights;
  std::vector<uint8_t> kernels;
  int64_t scratch_bytes = 0;
  std::vector<int64_t> offsets;
};

struct Delegate {
  /// The backend name that its steps carry, which is one of those in format/external.h.
  std::string_view backend;
  std::string_view target;
  network::SupportCheck why_unsupported;
  /// May be null. See network::BuildOptions::accepts.
  std::function<bool(const network::Network& network)> accepts;
  std::function<Payload(const network::Network& network)> compile;
};

/// A method's graph, and the fused ops in it that a delegate supports.
struct Candidates {
  Candidates(const Method& method, const network::SupportCheck& why_unsupported,
             const PassOptions& options);

  /// Why a node that is in no partition stays on the CPU.
  std::string reason_for(const Node& node) const;
  /// That reason with the node's op and source location, as a line of an error message.
  std::string fallback_line(const Node& node) const;

  GraphPtr graph;
  network::FusedOps fused_ops;
};

/// Whether the op does more than move data, and so justifies a call of a delegate.
bool computes(const network::FusedOp& fused);
/// Whether the node is a view or a conversion, which stays on the CPU only if its neighbours do.
bool is_view_or_conversion(const Node& node);
/// Formats the first 20 lines as an indented list.
std::string list_of_fallbacks(const std::set<std::string>& lines);

struct Partitioned {
  /// Each partition is a call of the delegate's driver.
  Module delegated;
  /// Each partition is the network that its payload was made from, lifted back into the graph.
  Module simulated;
  /// Why each node stays on the CPU. Each has a source location of its own, which is the key.
  std::map<SourcePtr, std::string> reasons;
  /// Candidates::misfit of each node that computes on the CPU.
  std::set<std::string> fallbacks;
};

Partitioned partition(const Module& module, const Delegate& delegate,
                      const BackendContext& context);

/// Lowers the plan that calls the delegate, and records on each CPU step why it is there. Unless
/// the options say otherwise, it adds a CPU plan that simulates the delegate.
LoweredProgram plan(Partitioned parts, const Delegate& delegate, BackendContext& context);

}  // namespace rushlight::delegate
