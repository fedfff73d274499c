#include "compiler/quantize/rounded_inputs.h"

#include <algorithm>

#include "compiler/ir/copier.h"
#include "compiler/ops/quantization.h"
#include "compiler/quantize/storage.h"

namespace rushlight {
namespace {

// A value as it comes from rounded ones.
struct Twin {
  Value value;
  Values sources;
  // Whether its elements are still those of an int8 tensor.
  bool is_int8 = false;
};

}  // namespace

RoundedInputs with_rounded_inputs(const Graph& graph, std::span<const Layer* const> readers,
                                  const Values& stored, const Ranges& ranges) {
  const auto rounded = [&](Value copy, Value x) {
    const std::optional<Affine> qparams = ranges.of(x);
    return qparams ? dequantize(quantize(copy, *qparams)) : copy;
  };
  GraphCopier copier(graph);
  std::vector<Twin> twins(graph.value_count());
  const auto latest = [&](Value x) {
    return twins[x.id()].value ? twins[x.id()].value : copier.copies[x.id()];
  };
  std::vector<bool> is_stored(graph.value_count());
  for (const Value x : stored) is_stored[x.id()] = true;

  for (const Node& node : graph.nodes()) {
    Node copy = copier.add(node);
    if (node.outputs.size() != 1) continue;
    const Value x = node.outputs[0];
    Twin& twin = twins[x.id()];
    for (size_t i = 0; i < node.inputs.size() && works_on_int8(node); ++i) {
      copy.inputs[i] = latest(node.inputs[i]);
      for (const Value source : twins[node.inputs[i].id()].sources) {
        if (std::ranges::count(twin.sources, source) == 0) twin.sources.push_back(source);
      }
    }
    if (!twin.sources.empty()) {
      twin.value = copier.graph->add(std::move(copy)).front();
      twin.is_int8 = is_selection(node) && twins[node.inputs[0].id()].is_int8;
    }
    if (is_stored[x.id()]) {
      twin.value = rounded(latest(x), x);
      twin.sources.push_back(x);
      twin.is_int8 = true;
    }
  }
  copier.graph->set_outputs(copier.copies_of(graph.outputs()));

  RoundedInputs result = {copier.graph};
  for (const Layer* reader : readers) {
    const Value x = reader->node->inputs[0];
    const Twin& twin = twins[x.id()];
    const bool rounds = needs_calibration(*reader) && !twin.is_int8;
    result.inputs.push_back(
        {copier.copies[x.id()], rounds ? rounded(latest(x), x) : latest(x), twin.sources});
  }
  return result;
}

}  // namespace rushlight
