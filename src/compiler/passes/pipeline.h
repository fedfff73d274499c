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
  /// Told of each pass that has run.
  std::function<void(std::string_view pass, const Graph& result, double seconds)> observer;
};

struct Pass {
  std::string_view name;
  GraphPtr (*run)(const Graph& graph);
};
#define RUSHLIGHT_PASS(function) \
  Pass { #function, function }

/// A graph on its way through passes.
class Pipeline {
 public:
  using NodeTest = bool (*)(const Node&);

  Pipeline(GraphPtr graph, PassOptions options)
      : graph_(std::move(graph)), options_(std::move(options)) {}

  /// Given a `subject`, the passes run only if some node is one. Looking for it costs far less than
  /// the copy of the graph that a pass makes.
  void run(std::initializer_list<Pass> passes, NodeTest subject = nullptr);
  /// The same for passes that only make the program faster.
  void optimize(std::initializer_list<Pass> passes, NodeTest subject = nullptr);
  /// Returns whether there was any such node.
  bool decompose_if(NodeTest is_chosen);

  const GraphPtr& graph() const { return graph_; }

 private:
  void advance(std::string_view name, const std::function<GraphPtr()>& pass);

  GraphPtr graph_;
  PassOptions options_;
};

/// Folds and simplifies, for any backend.
GraphPtr run_early_passes(GraphPtr graph, const PassOptions& options);

/// Leaves `conv` in two dimensions as the only convolution by a known weight, since that is the one
/// with a quantized form.
GraphPtr unfold_convolutions(GraphPtr graph, bool verifies);

/// Decomposes the composites that the backend prefers in pieces, and fuses.
GraphPtr run_late_passes(GraphPtr graph, Pipeline::NodeTest prefers_decomposed,
                         const PassOptions& options);

/// In place of the late passes, for a graph that networks are to be cut out of: it finds the
/// quantized layers, and leaves nothing fused.
void run_network_passes(Pipeline& pipeline);

}  // namespace rushlight
