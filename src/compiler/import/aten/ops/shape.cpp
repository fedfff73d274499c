// Ops that copy elements into a new arrangement.
#include "compiler/error.h"
#include "compiler/import/aten/ops/views.h"
#include "compiler/ops/assembly.h"

namespace rushlight::aten {
namespace {

Values parts_of(const Call& call) {
  Values parts = call.tensors("tensors");
  for (Value& part : parts) {
    if (!part) fail("expected tensors, found None");
    part = cast(part, call.result_dtype());
  }
  if (parts.empty()) fail("expected at least one tensor");
  return parts;
}

Value cat(Call& call) {
  Values parts = parts_of(call);
  const Value first = parts[0];
  // An empty vector joins tensors of any rank.
  std::erase_if(parts, [](Value part) { return part.shape() == Shape{0}; });
  return parts.empty() ? first : concat(parts, call.dim("dim", parts[0].rank()));
}

Value stack(Call& call) {
  Values parts = parts_of(call);
  const int dim = call.dim("dim", parts[0].rank() + 1);
  for (Value& part : parts) part = unsqueeze(part, dim);
  return concat(parts, dim);
}

Value repeat(Call& call) {
  const Shape counts = call.sizes("repeats");
  Value x = call.self();
  if (std::ssize(counts) < x.rank()) fail("expected a count for each dimension");
  x = reshape(x, joined(Shape(counts.size() - x.shape().size(), 1), x.shape()));
  for (int dim = 0; dim < x.rank(); ++dim) {
    const Value copies = unsqueeze(x, dim);
    x = reshape(expand(copies, with_size(copies.shape(), dim, counts[dim])),
                with_size(x.shape(), dim, x.size(dim) * counts[dim]));
  }
  return x;
}

Value flip_dims(Call& call) {
  Value x = at_least_vector(call.self());
  for (const int dim : call.dims("dims", x.rank())) x = flip(x, dim);
  return reshape(x, call.self().shape());
}

}  // namespace

OpRows shape_ops() {
  constexpr OnComplex kEachPart = OnComplex::kEachPart;
  return {
      {"cat concat concatenate(tensors, dim=0)", cat, kEachPart},
      {"stack(tensors, dim=0)", stack, kEachPart},
      {"repeat(self, repeats)", repeat, kEachPart},
      {"flip(self, dims)", flip_dims, kEachPart},
  };
}

}  // namespace rushlight::aten
