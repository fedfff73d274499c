#include "compiler/write/step_notes.h"

#include <algorithm>

#include <fmt/core.h>

#include "compiler/write/weight_stream.h"

namespace rushlight {
namespace {

// A buffer may be filled by thousands of steps, and read by as many.
constexpr size_t kMaxEdges = 16;

// "conv2d+add+relu". A map is named by its operations alone.
std::string label_of(const Step& step) {
  if (!step.label.empty()) return step.label;
  constexpr int kMaxShown = 6;
  std::string label(step.kernel == "map" || step.kernel == "integer_map" ? "" : step.kernel);
  int count = 0;
  for (const Term& term : step.arguments.expression) {
    if (info_of(term.op).arity == 0 || ++count > kMaxShown + 1) continue;
    label += fmt::format("{}{}", label.empty() ? "" : "+",
                         count > kMaxShown ? "..." : info_of(term.op).name);
  }
  return label.empty() ? "fill" : label;
}

void add_edges(std::vector<uint32_t>& to, std::span<const uint32_t> from) {
  for (const uint32_t step : from) {
    if (to.size() < kMaxEdges && std::ranges::count(to, step) == 0) to.push_back(step);
  }
}

}  // namespace

std::vector<StepNotes> notes_on(const LoweredMethod& method, std::span<const Weight> weights) {
  std::vector<StepNotes> all;
  std::vector<std::vector<uint32_t>> writers(method.buffers.size());
  for (const Statement& statement : method.statements) {
    if (const auto* transfer = std::get_if<Transfer>(&statement)) {
      const auto [from, to] = transfer->is_upload
                                  ? std::pair(transfer->host.buffer, transfer->device.buffer)
                                  : std::pair(transfer->device.buffer, transfer->host.buffer);
      add_edges(writers[to], writers[from]);
    }
    const auto* step = std::get_if<Step>(&statement);
    if (step == nullptr) continue;
    const auto index = static_cast<uint32_t>(all.size());
    StepNotes& notes = all.emplace_back(StepNotes{label_of(*step)});
    for (const Placement& input : step->inputs) {
      const Buffer& buffer = method.buffers[input.buffer];
      if (buffer.space == Buffer::Space::kSegment)
        notes.weight_bytes += stored_size(weights[buffer.block]);
      add_edges(notes.after, writers[input.buffer]);
    }
    for (const Placement& output : step->outputs) {
      if (notes.result.empty()) notes.result = to_string(Type{output.dtype, output.where.sizes});
      // A step that works in place hides those before it.
      if (std::ranges::count(step->inputs, output.buffer, &Placement::buffer) > 0)
        writers[output.buffer].clear();
      add_edges(writers[output.buffer], {&index, 1});
    }
  }
  return all;
}

}  // namespace rushlight
