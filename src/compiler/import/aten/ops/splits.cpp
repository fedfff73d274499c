// Ops that give a list of views.
#include "compiler/import/aten/ops/common.h"

namespace rushlight::aten {
namespace {

std::vector<View> split_by_sizes(const Call& call, const Shape& sizes) {
  std::vector<View> views;
  SymInt start;
  for (const SymInt& size : sizes) {
    views.push_back(slice_view(call.dim(), start, size));
    start = start + size;
  }
  const SymInt total = call.self().size(call.dim());
  call.require(equal(start, total), "expected parts that add up to {}, found {}", {total, start});
  return views;
}

// The traced graph has a fixed number of parts, whatever the sizes.
std::vector<View> split_evenly(const Call& call, const SymInt& each) {
  const SymInt total = call.self().size(call.dim());
  Shape sizes(std::max<size_t>(call.result_count(), 1) - 1, each);
  const SymInt last = total - each * sizes.size();
  call.require(less_equal(last, each) * max(less(0, last), equal(total, 0)),
               "a size of {} does not split into the {} parts that were traced",
               {total, sizes.size() + 1});
  return split_by_sizes(call, joined(sizes, {last}));
}

std::vector<View> unbind(Call& call) {
  const SymInt size = call.self().size(call.dim());
  call.require(equal(size, call.result_count()),
               "unbind was traced with a size of {}, but it is {}", {call.result_count(), size});
  std::vector<View> views(call.result_count());
  for (size_t i = 0; i < views.size(); ++i) views[i] = select_view(call.dim(), i, size);
  return views;
}

// The first parts take one more each, until the remainder is used up.
std::vector<View> split_in_sections(Call& call) {
  const SymInt total = call.self().size(call.dim());
  const int64_t count = call.integer("sections");
  Shape sizes;
  for (size_t i = 0; i < call.result_count(); ++i)
    sizes.push_back(floor_div(total + count - 1 - i, count));
  return split_by_sizes(call, sizes);
}

std::vector<View> split_at_indices(Call& call) {
  const SymInt total = call.self().size(call.dim());
  std::vector<View> views;
  SymInt start;
  for (const SymInt& index : joined(call.sizes("indices"), {INT64_MAX})) {
    const SymInt end = clamp_bound(index, total);
    views.push_back(slice_view(call.dim(), start, max(end - start, 0)));
    start = end;
  }
  return views;
}

Outputs broadcast_tensors(Call& call) {
  const Values tensors = call.tensors("tensors");
  Shape shape;
  for (const Value x : tensors) shape = broadcast_shapes(shape, x.shape());
  Outputs outputs;
  for (size_t i = 0; i < tensors.size(); ++i) {
    outputs.emplace_back(view_of_listed(call, i, {[shape](Value x) { return expand(x, shape); }}));
  }
  return outputs;
}

Outputs meshgrid(Call& call) {
  const Values vectors = call.tensors("tensors");
  const int rank = static_cast<int>(vectors.size());
  Dims dims = row_major(rank);
  if (rank > 1 && call.has("indexing") && call.text("indexing") == "xy")
    std::swap(dims[0], dims[1]);
  Shape shape(rank);
  for (int i = 0; i < rank; ++i) shape[dims[i]] = product(vectors[i].shape());
  Outputs outputs;
  for (int i = 0; i < rank; ++i) {
    const auto grid = [=, dim = dims[i]](Value x) { return expand(along(x, dim, rank), shape); };
    outputs.emplace_back(view_of_listed(call, i, {grid}));
  }
  return outputs;
}

}  // namespace

OpRows split_ops() {
  constexpr OnComplex kEachPart = OnComplex::kEachPart;
  return {
      {"split.Tensor unsafe_split.Tensor(self, split_size, dim=0)",
       [](Call& c) { return split_evenly(c, c.size("split_size")); }, kEachPart},
      {"split_with_sizes unsafe_split_with_sizes(self, split_sizes, dim=0)",
       [](Call& c) { return split_by_sizes(c, c.sizes("split_sizes")); }, kEachPart},
      {"chunk unsafe_chunk(self, chunks, dim=0)",
       [](Call& c) { return split_evenly(c, ceil_div(c.self().size(c.dim()), c.size("chunks"))); },
       kEachPart},
      {"unbind.int(self, dim=0)", unbind, kEachPart},
      {"split.sizes(self, split_size, dim=0)",
       [](Call& c) { return split_by_sizes(c, c.sizes("split_size")); }, kEachPart},
      {"tensor_split.sections(self, sections, dim=0)", split_in_sections, kEachPart},
      {"tensor_split.indices(self, indices, dim=0)", split_at_indices, kEachPart},
      {"broadcast_tensors(tensors)", broadcast_tensors},
      {"meshgrid(tensors)", meshgrid},
      {"meshgrid.indexing(tensors, indexing)", meshgrid},
  };
}

}  // namespace rushlight::aten
