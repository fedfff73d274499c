// Views that are stated as strides, and the ops that depend on PyTorch's own layout in memory.
#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// `layout` is in the row-major operand.
View strided_view(const Strided& layout) {
  return {[layout](Value base) { return as_strided(base, layout); }};
}

View diagonal_view(const Shape& shape, const SymInt& offset, int rows, int columns) {
  const Strided dense = Strided::dense(shape);
  if (rows == columns) fail("expected two different dimensions");
  const SymInt first_column = max(offset, 0);
  const SymInt first_row = max(-offset, 0);
  Strided layout = {
      {}, {}, first_row * dense.strides.at(rows) + first_column * dense.strides.at(columns)};
  for (const int dim : row_major(dense.rank())) {
    if (dim == rows || dim == columns) continue;
    layout.sizes.push_back(dense.sizes[dim]);
    layout.strides.push_back(dense.strides[dim]);
  }
  layout.sizes.push_back(
      max(min(dense.sizes[rows] - first_row, dense.sizes[columns] - first_column), 0));
  layout.strides.push_back(dense.strides[rows] + dense.strides[columns]);
  return strided_view(layout);
}

View diagonal(Call& call) {
  return diagonal_view(call.self().shape(), call.size("offset"), call.dim("dim1"),
                       call.dim("dim2"));
}

// Zeros, but for `x` on a diagonal.
Value embed_diagonal(const Call& call, Value x, const SymInt& offset, int rows, int columns) {
  const SymInt side = x.size(-1) + max(offset, -offset);
  Shape shape = part_of(x.shape(), 0, x.rank() - 1);
  shape.insert(shape.begin() + std::min(rows, columns), side);
  shape.insert(shape.begin() + std::max(rows, columns), side);
  const View view = diagonal_view(shape, offset, rows, columns);
  return written_through(call, full(call.graph(), x.dtype(), shape, 0), view, x);
}

Value diag_embed(Call& call) {
  const int rank = call.self().rank() + 1;
  return embed_diagonal(call, call.self(), call.size("offset"), call.dim("dim1", rank),
                        call.dim("dim2", rank));
}

Value diag(Call& call) {
  const Value x = call.self();
  return x.rank() == 1 ? embed_diagonal(call, x, call.size("diagonal"), 0, 1)
                       : diagonal_view(x.shape(), call.size("diagonal"), 0, 1).read(x);
}

View unfold(Call& call) {
  const SymInt size = call.size("size");
  if (call.self().rank() == 0) return strided_view({{size}, {1}, 0});
  const Strided dense = Strided::dense(call.self().shape());
  const int dim = call.dim("dimension");
  const SymInt step = call.size("step");
  call.require(less_equal(size, dense.sizes[dim]), "a window of {} does not fit a size of {}",
               {size, dense.sizes[dim]});
  Strided layout = dense.slice(dim, 0, floor_div(dense.sizes[dim] - size, step) + 1, step);
  layout.sizes.push_back(size);
  layout.strides.push_back(dense.strides[dim]);
  return strided_view(layout);
}

// The order in which PyTorch has the dimensions of "self" in memory. The elements in a tensor's
// gaps belong to some other tensor, so one with gaps is refused.
Dims eager_order(const Call& call) {
  Strided example = call.eager_layout("self");
  example.offset = 0;
  const Dims order = example.order();
  if (product(example.sizes) != 0 && !Strided::dense(example.sizes, order).is_same_as(example)) {
    fail("expected a tensor without gaps or overlaps in memory; call .contiguous() on it first");
  }
  return order;
}

// `layout` counts from the first element of "self", in PyTorch's memory.
View view_of_memory(const Call& call, const Strided& layout) {
  // A decomposition that uses strides stands for an op whose results do not depend on them.
  const std::string& function = call.node().function;
  if (function.empty() || function.starts_with("as_strided") || function.starts_with("resize"))
    call.scope().translation().sharing.stride_readers.insert(&call.node());
  return {[order = eager_order(call), layout](Value base) {
    return as_strided(permute(base, order), layout);
  }};
}

View restride(Call& call) {
  Strided layout = {call.sizes("size"), call.sizes("stride"), 0};
  if (call.has("storage_offset")) {
    const Formula& start = call.meta("self").storage_offset.formula;
    if (start.kind != Formula::Kind::kInteger) {
      fail("a storage_offset is not supported for a tensor whose own offset is dynamic");
    }
    layout.offset = call.size("storage_offset") - start.integer;
  }
  return view_of_memory(call, layout);
}

// The result lies over the same memory from the same start. New elements are zeros.
Outputs resize(const Call& call, const Shape& shape, bool is_in_place) {
  const Value x = call.self();
  if (shape == x.shape() && !call.has("memory_format")) {
    return view_if(is_in_place, call, same_tensor());
  }
  const Strided layout = Strided::dense(shape, call.eager_result_layout().order());
  const SymInt added = max(product(shape) - product(x.shape()), 0);
  if (added == 0) return view_if(is_in_place, call, view_of_memory(call, layout));

  Alias& alias = *call.self_item().real;
  if (&alias != &alias.root()) fail("enlarging a view of another tensor is not supported");
  const Value memory = pad(flatten(permute(x, eager_order(call))), 0, 0, added, 0);
  if (!is_in_place) return as_strided(memory, layout);
  // Earlier views of the tensor would share the new memory, and here they cannot.
  const Tensor enlarged = call.scope().fresh_tensor(as_strided(memory, layout));
  for (Alias* each : {&alias, enlarged.real}) each->forbid_writes("a tensor that resize_ enlarged");
  return Item(enlarged);
}

Item is_contiguous(Call& call) {
  const Strided example = call.eager_layout("self");
  const Shape shape = call.self().shape();
  const auto* format = std::get_if<MemoryFormat>(&call.argument("memory_format").value);
  const bool is_channels_last = format != nullptr && *format == MemoryFormat::kChannelsLast;
  if (is_channels_last && example.rank() < 4) return SymBool{0};
  const Strided found = is_static(shape) ? example : Strided::dense(shape, eager_order(call));
  const Strided wanted = Strided::dense(
      shape, is_channels_last ? with_innermost(example.rank(), 1) : row_major(example.rank()));
  SymInt holds = 1;
  for (int dim = 0; dim < found.rank(); ++dim) {
    holds = min(holds, max(equal(shape[dim], 1), equal(found.strides[dim], wanted.strides[dim])));
  }
  return SymBool{is_channels_last ? holds : max(holds, equal(product(shape), 0))};
}

}  // namespace

OpRows strided_ops() {
  constexpr OnComplex kEachPart = OnComplex::kEachPart;
  return {
      {"diagonal(self, offset=0, dim1=0, dim2=1)", diagonal, kEachPart},
      {"diagonal_scatter(self, src, offset=0, dim1=0, dim2=1)", scatter_through<diagonal>,
       kEachPart},
      {"diag_embed(self, offset=0, dim1=-2, dim2=-1)", diag_embed, kEachPart},
      {"diag(self, diagonal=0)", diag, kEachPart},
      {"unfold(self, dimension, size, step)", unfold, kEachPart},
      {"as_strided(self, size, stride, storage_offset=None)", restride, kEachPart},
      {"as_strided_scatter(self, src, size, stride, storage_offset=None)",
       scatter_through<restride>, kEachPart},
      {"resize(self, size, memory_format=None)",
       [](Call& c) { return resize(c, c.sizes("size"), false); }},
      {"resize_(self, size, memory_format=None)",
       [](Call& c) { return resize(c, c.sizes("size"), true); }},
      {"resize_as_(self, the_template, memory_format=None)",
       [](Call& c) { return resize(c, c.tensor("the_template").shape(), true); }},
      {"sym_is_contiguous(self, memory_format=0)", is_contiguous, OnComplex::kEither},
  };
}

}  // namespace rushlight::aten
