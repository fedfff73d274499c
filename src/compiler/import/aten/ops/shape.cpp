// Ops that copy elements into a new arrangement.
#include <algorithm>

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

Values parts_of(const Call& call) {
  Values parts = call.tensors("tensors");
  for (Value& part : parts) part = cast(part, call.result_dtype());
  if (parts.empty()) fail("expected at least one tensor");
  return parts;
}

Value join(Values parts, int64_t dim) {
  const Value first = parts[0];
  // An empty vector joins tensors of any rank.
  std::erase_if(parts, [](Value part) { return part.shape() == Shape{0}; });
  return parts.empty() ? first : concat(parts, wrap_dim(dim, parts[0].rank()));
}

Value hstack(Call& call) {
  Values parts = parts_of(call);
  for (Value& part : parts) part = at_least_vector(part);
  return join(parts, parts[0].rank() == 1 ? 0 : 1);
}

Value vstack(Call& call) {
  Values parts = parts_of(call);
  for (Value& part : parts) {
    if (part.rank() < 2) part = unsqueeze(at_least_vector(part), 0);
  }
  return join(parts, 0);
}

Value stack(Call& call) {
  Values parts = parts_of(call);
  const int dim = call.dim("dim", parts[0].rank() + 1);
  for (Value& part : parts) part = unsqueeze(part, dim);
  return concat(parts, dim);
}

// `count` copies of `dim`: one after another, or with each position's copies side by side.
Value copies_along(Value x, int dim, const SymInt& count, bool interleaves = false) {
  if (count == 1) return x;
  // The other dimensions are joined if there is no room for one more.
  const bool is_full = x.rank() == kMaxRank;
  const Shape& shape = x.shape();
  const Value rows = !is_full ? x
                              : reshape(x, {product(part_of(shape, 0, dim)), x.size(dim),
                                            product(part_of(shape, dim + 1, x.rank()))});
  const int added = (is_full ? 1 : dim) + (interleaves ? 1 : 0);
  const Value single = unsqueeze(rows, added);
  return reshape(expand(single, with_size(single.shape(), added, count)),
                 with_size(shape, dim, x.size(dim) * count));
}

// Whichever of the shape and the counts is shorter gains leading ones.
Value tile(Value x, const Shape& counts) {
  const int rank = std::max(x.rank(), static_cast<int>(counts.size()));
  const Shape all_counts = joined(Shape(rank - counts.size(), 1), counts);
  x = reshape(x, joined(Shape(rank - x.rank(), 1), x.shape()));
  for (int dim = 0; dim < rank; ++dim) x = copies_along(x, dim, all_counts[dim]);
  return x;
}

Value repeat_each(Call& call) {
  const bool is_flat = !call.has("dim") || call.self().rank() == 0;
  return copies_along(is_flat ? flatten(call.self()) : call.self(), is_flat ? 0 : call.dim(),
                      call.size("repeats"), true);
}

Value rotate(Value x, int dim, const SymInt& shift) {
  const SymInt& size = x.size(dim);
  const SymInt moved = floor_mod(shift, max(size, 1));
  return concat({slice(x, dim, size - moved, moved), slice(x, dim, 0, size - moved)}, dim);
}

Value roll(Call& call) {
  const Shape shifts = call.sizes("shifts");
  const Dims dims = call.dims("dims", call.self().rank());
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) fail("expected a shift for each dim");
  Value x = dims.empty() ? flatten(call.self()) : at_least_vector(call.self());
  for (size_t i = 0; i < shifts.size(); ++i) x = rotate(x, dims.empty() ? 0 : dims[i], shifts[i]);
  return reshape(x, call.self().shape());
}

Value diff(Call& call) {
  const int64_t rounds = call.integer("n");
  if (rounds == 0) return call.self();
  const int dim = call.dim();
  Values parts;
  for (const std::string_view name : {"prepend", "self", "append"}) {
    if (call.has(name)) parts.push_back(call.tensor(name, call.result_dtype()));
  }
  Value x = concat(parts, dim);
  for (int64_t round = 0; round < rounds && x.size(dim) != 0; ++round) {
    const SymInt length = max(x.size(dim) - 1, 0);
    const ScalarOp op = x.dtype() == DType::kBool ? ScalarOp::kXor : ScalarOp::kSub;
    x = apply(op, {slice(x, dim, 1, length), slice(x, dim, 0, length)});
  }
  return x;
}

Value triangle(const Call& call, bool is_upper) {
  const Value x = call.self();
  if (x.rank() < 2) fail("expected at least 2 dimensions, found {}", x.rank());
  const Value diagonal =
      iota(call.graph(), x.size(-1)) - unsqueeze(iota(call.graph(), x.size(-2)), 1);
  const SymInt edge = call.size("diagonal");
  return where(is_upper ? le(edge, diagonal) : le(diagonal, edge), x, 0);
}

// The leading dimensions of images [..., C, H, W], joined.
SymInt image_count(Value x) { return product(part_of(x.shape(), 0, x.rank() - 3)); }

Value pixel_shuffle(Call& call) {
  const Value x = call.self();
  const SymInt images = image_count(x);
  const SymInt factor = call.size("upscale_factor");
  const SymInt channels = floor_div(x.size(-3), factor * factor);
  const Value split = reshape(x, {images, channels, factor, factor, x.size(-2), x.size(-1)});
  return reshape(permute(split, {0, 1, 4, 2, 5, 3}),
                 joined(part_of(x.shape(), 0, x.rank() - 3),
                        {channels, x.size(-2) * factor, x.size(-1) * factor}));
}

Value pixel_unshuffle(Call& call) {
  const Value x = call.self();
  const SymInt images = image_count(x);
  const SymInt factor = call.size("downscale_factor");
  const SymInt height = floor_div(x.size(-2), factor);
  const SymInt width = floor_div(x.size(-1), factor);
  const Value split = reshape(x, {images, x.size(-3), height, factor, width, factor});
  return reshape(
      permute(split, {0, 1, 3, 5, 2, 4}),
      joined(part_of(x.shape(), 0, x.rank() - 3), {x.size(-3) * factor * factor, height, width}));
}

Value channel_shuffle(Call& call) {
  const Value x = call.self();
  const SymInt rest = product(part_of(x.shape(), 2, x.rank()));
  const SymInt groups = call.size("groups");
  const Value split = reshape(x, {x.size(0), groups, floor_div(x.size(1), groups), rest});
  return reshape(transpose(split, 1, 2), x.shape());
}

Value glu(Call& call) {
  const Value x = widened(call.self());
  const int dim = call.dim();
  const SymInt half = floor_div(x.size(dim), 2);
  call.require(equal(half * 2, x.size(dim)), "glu: expected an even size, found {}", {x.size(dim)});
  const Value gate = apply(ScalarOp::kSigmoid, {slice(x, dim, half, half)});
  return cast(slice(x, dim, 0, half) * gate, call.result_dtype());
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
      {"cat concat concatenate(tensors, dim=0)",
       [](Call& c) { return join(parts_of(c), c.integer("dim")); }, kEachPart},
      {"hstack(tensors)", hstack, kEachPart},
      {"vstack row_stack(tensors)", vstack, kEachPart},
      {"stack(tensors, dim=0)", stack, kEachPart},
      {"repeat(self, repeats)", [](Call& c) { return tile(c.self(), c.sizes("repeats")); },
       kEachPart},
      {"tile(self, dims)", [](Call& c) { return tile(c.self(), c.sizes("dims")); }, kEachPart},
      {"repeat_interleave.self_int(self, repeats, dim=None, output_size=None)", repeat_each,
       kEachPart},
      {"roll(self, shifts, dims=[])", roll, kEachPart},
      {"diff(self, n=1, dim=-1, prepend=None, append=None)", diff, kEachPart},
      {"triu(self, diagonal=0)", [](Call& c) { return triangle(c, true); }, kEachPart},
      {"tril(self, diagonal=0)", [](Call& c) { return triangle(c, false); }, kEachPart},
      {"pixel_shuffle(self, upscale_factor)", pixel_shuffle, kEachPart},
      {"pixel_unshuffle(self, downscale_factor)", pixel_unshuffle, kEachPart},
      {"channel_shuffle native_channel_shuffle(self, groups)", channel_shuffle, kEachPart},
      {"glu(self, dim=-1)", glu},
      {"flipud(self)", [](Call& c) { return flip(c.self(), 0); }, kEachPart},
      {"fliplr(self)", [](Call& c) { return flip(c.self(), 1); }, kEachPart},
      {"flip(self, dims)", flip_dims, kEachPart},
  };
}

}  // namespace rushlight::aten
