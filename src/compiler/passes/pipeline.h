// The order of the passes. Quantizing comes between the two halves.
#pragma once

#include <functional>
#include <string_view>

#include "compiler/ir/graph.h"

namespace rushlight {

struct PassOptions {
  PassOptions(bool optimize = true, bool verify = true) : optimizes(optimize), verifies(verify) {}

  /// If false, a pipeline only decomposes what could not otherwise run.
  bool optimizes;
  bool folds_constants = true;
  /// Whether the graph is checked after each pass.
  bool verifies;
  /// Called after each pass.
  std::function<void(std::string_view pass, const Graph& result, double seconds)> observer;
};

struct Pass {
  std::string_view name;
  GraphPtr (*run)(const Graph& graph);
};
#define RUSHLIGHT_PASS(function) \
  Pass { #function, function }

/// Runs passes on a graph in turn, and reports and verifies the result of each.
class Pipeline {
 public:
  using NodeTest = bool (*)(const Node&);

  Pipeline(GraphPtr graph, PassOptions options)
      : graph_(std::move(graph)), options_(std::move(options)) {}

  /// With a `trigger`, the passes run only if some node satisfies it. That search costs far less
  /// than the copy of the graph that a pass makes.
  void run(std::initializer_list<Pass> passes, NodeTest trigger = nullptr);
  /// The same for passes that only make the program faster.
  void optimize(std::initializer_list<Pass> passes, NodeTest trigger = nullptr);
  /// Decomposes the composites that `is_chosen` picks, and returns whether there were any.
  bool decompose_if(NodeTest is_chosen);

  const GraphPtr& graph() const { return graph_; }

 private:
  void advance(std::string_view name, const std::function<GraphPtr()>& pass);

  GraphPtr graph_;
  PassOptions options_;
};

/// Folds and simplifies, for any backend.
GraphPtr run_early_passes(GraphPtr graph, const PassOptions& options);

/// Rewrites transposed and 3-D convolutions with constant weights as 2-D `conv`, which is the only
/// one with a quantized form. For the same reason, a bag of a constant table becomes a `take`.
GraphPtr unfold_convolutions(GraphPtr graph, bool verifies);

/// Decomposes the composites that the backend prefers in pieces, and fuses. `prefers_decomposed` is
/// also asked about a `map_reduce` with no operands, which stands for all of them.
GraphPtr run_late_passes(GraphPtr graph, Pipeline::NodeTest prefers_decomposed,
                         const PassOptions& options);

/// Replaces the late passes for a graph that goes to a delegate. It matches the quantized layers,
/// and fuses nothing.
void run_network_passes(Pipeline& pipeline);

}  // namespace rushlight
