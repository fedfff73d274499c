// Ops whose results share memory with their first argument.
#include <algorithm>

#include "compiler/import/aten/ops/common.h"
#include "compiler/import/aten/sharing.h"
#include "compiler/ops/assembly.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// `sizes` with those dimensions joined that a reshape from `before` to `after` joins. Splitting a
// dimension never needs a copy.
Shape joined_like(const Shape& sizes, const Shape& before, const Shape& after) {
  Shape result = {1};
  for (int dim = 0; dim < std::ssize(sizes); ++dim) {
    result.back() = result.back() * sizes[dim];
    const bool ends_group =
        std::ranges::any_of(row_major(static_cast<int>(after.size())), [&](int end) {
          return product(part_of(after, 0, end + 1)) == product(part_of(before, 0, dim + 1));
        });
    if (ends_group && dim + 1 < std::ssize(sizes)) result.emplace_back(1);
  }
  return result;
}

Outputs reshape_or_copy(const Call& call, const Shape& shape) {
  const Strided before = call.eager_layout("self");
  const Shape after = call.eager_result_layout().sizes;
  // A reshape that only splits dimensions is a view of any layout.
  const auto extents = [](const Shape& sizes) {
    return std::ranges::count_if(sizes, [](const SymInt& size) { return size != 1; });
  };
  if (extents(joined_like(before.sizes, before.sizes, after)) < extents(before.sizes)) {
    require_example_aliasing(call, [&](const Strided& layout) {
      return layout.reshape(joined_like(layout.sizes, before.sizes, after)).has_value();
    });
  }
  return view_if(before.reshape(after).has_value(), call, reshape_view(shape));
}

View view(Call& call) {
  return reshape_view(resolve_shape(call.sizes("size"), call.self().shape()));
}

Outputs flatten_dims(Call& call) {
  const Shape shape = at_least_vector(call.self()).shape();
  return reshape_or_copy(call,
                         with_joined_dims(shape, call.dim("start_dim"), call.dim("end_dim") + 1));
}

View unflatten(Call& call) {
  const Value x = call.self();
  const int dim = call.dim();
  const Shape middle = resolve_shape(call.sizes("sizes"), {x.size(dim)});
  return reshape_view(
      joined(joined(part_of(x.shape(), 0, dim), middle), part_of(x.shape(), dim + 1, x.rank())));
}

View squeeze_dims(Call& call) {
  const Value x = call.self();
  const Dims dims = call.has("dim") ? call.dims("dim", x.rank()) : row_major(x.rank());
  Shape shape;
  for (int dim = 0; dim < x.rank(); ++dim) {
    const SymInt& size = x.size(dim);
    // The traced graph has one rank, so whether a size is 1 must not change.
    const bool is_dropped = std::ranges::count(dims, dim) > 0 && size.example() == 1;
    if (is_dropped) {
      call.require(equal(size, 1), "squeeze was traced with a size of 1, but it is {}", {size});
    } else if (std::ranges::count(dims, dim) > 0) {
      call.require(1 - equal(size, 1),
                   "squeeze was traced with a size other than 1, and would "
                   "now drop that dimension; give it a dim that cannot be 1");
    }
    if (!is_dropped) shape.push_back(size);
  }
  return reshape_view(shape);
}

View swap_dims(const Call& call, int64_t first, int64_t second) {
  const int rank = call.self().rank();
  Dims order = row_major(rank);
  if (rank > 0) std::swap(order[wrap_dim(first, rank)], order[wrap_dim(second, rank)]);
  return permute_view(order);
}

View reverse_dims(Call& call) {
  Dims order = row_major(call.self().rank());
  std::ranges::reverse(order);
  return permute_view(order);
}

View move_dims(Call& call) {
  const int rank = call.self().rank();
  if (rank == 0) return same_tensor();
  const Dims sources = call.dims("source", rank);
  const Dims destinations = call.dims("destination", rank);
  Dims order(rank, -1);
  for (size_t i = 0; i < std::min(sources.size(), destinations.size()); ++i)
    order[destinations[i]] = sources[i];
  for (const int dim : row_major(rank)) {
    const auto free = std::ranges::find(order, -1);
    if (std::ranges::count(sources, dim) == 0 && free != order.end()) *free = dim;
  }
  return permute_view(order);
}

View expand_view(Value x, Shape shape) {
  const int added = static_cast<int>(shape.size()) - x.rank();
  for (int dim = 0; dim < x.rank() && added >= 0; ++dim) {
    if (shape[added + dim] == -1) shape[added + dim] = x.size(dim);
  }
  return {[shape](Value base) { return expand(base, shape); }};
}

View slice_of(Call& call) {
  const int dim = call.dim();
  const SymInt size = call.self().size(dim);
  const SymInt step = call.size("step");
  call.require(less(0, step), "expected a positive step, found {}", {step});
  const SymInt start = call.has("start") ? clamp_bound(call.size("start"), size) : 0;
  const SymInt end = call.has("end") ? clamp_bound(call.size("end"), size) : size;
  return slice_view(dim, start, ceil_div(max(end - start, 0), step), step);
}

View select_of(Call& call) {
  return select_view(call.dim(), call.size("index"), call.self().size(call.dim()));
}

View narrow(Call& call) {
  const SymInt start = call.size("start");
  return slice_view(call.dim(), start + less(start, 0) * call.self().size(call.dim()),
                    call.size("length"));
}

}  // namespace

SymInt clamp_bound(const SymInt& bound, const SymInt& size) {
  if (bound == INT64_MAX) return size;
  if (bound.range().max < -INT64_MAX / 2) return 0;
  const SymInt is_negative = less(bound, 0);
  if (is_negative == 0) return min(bound, size);
  return select(is_negative, max(bound + size, 0), min(bound, size));
}

View reshape_view(const Shape& shape) {
  return {[shape](Value base) { return reshape(base, shape); },
          [](Value base, Value contents) { return reshape(contents, base.shape()); }};
}

View permute_view(const Dims& order) {
  return {[order](Value base) { return permute(base, order); },
          [order](Value, Value contents) { return permute(contents, inverse(order)); }};
}

View slice_view(int dim, const SymInt& start, const SymInt& length, const SymInt& step) {
  return {
      [=](Value base) { return slice(base, dim, start, length, step); },
      [=](Value base, Value contents) { return update_slice(base, contents, dim, start, step); }};
}

View select_view(int dim, const SymInt& index, const SymInt& size) {
  const SymInt position = index + less(index, 0) * size;
  return {[=](Value base) { return select(base, dim, position); },
          [=](Value base, Value contents) {
            return update_slice(base, unsqueeze(contents, dim), dim, position);
          }};
}

Outputs view_if(bool shares_memory, const Call& call, const View& view) {
  return shares_memory ? Outputs(view) : Outputs(view.read(call.self()));
}

Item view_of_listed(const Call& call, size_t position, const View& view) {
  const Argument& listed =
      std::get<std::vector<Argument>>(call.argument("tensors").value).at(position);
  const Item item = call.scope().item_of(listed);
  const auto* tensor = std::get_if<Tensor>(&item);
  if (tensor == nullptr) fail("expected a list of tensors");
  return Tensor{call.scope().translation().aliases.view_of(*tensor->real, view)};
}

Value written_through(const Call& call, Value base, const View& view, Value contents) {
  AliasPool& aliases = call.scope().translation().aliases;
  Alias& copy = *aliases.fresh(base);
  aliases.view_of(copy, view)->assign(contents);
  return copy.read();
}

Shape with_joined_dims(const Shape& shape, int begin, int end) {
  return joined(joined(part_of(shape, 0, begin), {product(part_of(shape, begin, end))}),
                part_of(shape, end, static_cast<int>(shape.size())));
}

Value at_least_vector(Value x) { return x.rank() == 0 ? reshape(x, {1}) : x; }

OpRows view_ops() {
  OpRows rows = {
      {"alias detach lift_fresh positive resolve_conj resolve_neg(self)",
       [](Call&) { return same_tensor(); }},
      {"view _unsafe_view(self, size)", view},
      {"view_as(self, other)", [](Call& c) { return reshape_view(c.tensor("other").shape()); }},
      {"reshape(self, shape)",
       [](Call& c) {
         return reshape_or_copy(c, resolve_shape(c.sizes("shape"), c.self().shape()));
       }},
      {"reshape_as(self, other)",
       [](Call& c) { return reshape_or_copy(c, c.tensor("other").shape()); }},
      {"ravel(self)",
       [](Call& c) {
         require_example_aliasing(c, &Strided::is_row_major);
         const Strided layout = c.eager_layout("self");
         return view_if(layout.is_row_major(), c, reshape_view(flatten(c.self()).shape()));
       }},
      {"flatten.using_ints(self, start_dim=0, end_dim=-1)", flatten_dims},
      {"unflatten.int(self, dim, sizes)", unflatten},
      {"atleast_1d(self)", [](Call& c) { return reshape_view(at_least_vector(c.self()).shape()); }},
      {"squeeze(self)", squeeze_dims},
      {"squeeze.dim squeeze.dims(self, dim)", squeeze_dims},
      {"unsqueeze(self, dim)",
       [](Call& c) {
         return reshape_view(unsqueeze(c.self(), c.dim("dim", c.self().rank() + 1)).shape());
       }},
      {"permute(self, dims)",
       [](Call& c) { return permute_view(c.dims("dims", c.self().rank())); }},
      {"transpose.int transpose_ swapdims(self, dim0, dim1)",
       [](Call& c) { return swap_dims(c, c.integer("dim0"), c.integer("dim1")); }},
      {"swapaxes(self, axis0, axis1)",
       [](Call& c) { return swap_dims(c, c.integer("axis0"), c.integer("axis1")); }},
      {"mT(self)", [](Call& c) { return swap_dims(c, c.self().rank() > 0 ? -2 : 0, -1); }},
      {"t numpy_T(self)", reverse_dims},
      {"movedim.int movedim.intlist moveaxis.int moveaxis.intlist(self, source, destination)",
       move_dims},
      {"expand(self, size, implicit=False)",
       [](Call& c) { return expand_view(c.self(), c.sizes("size")); }},
      {"broadcast_to(self, size)", [](Call& c) { return expand_view(c.self(), c.sizes("size")); }},
      {"expand_as(self, other)",
       [](Call& c) { return expand_view(c.self(), c.tensor("other").shape()); }},
      {"slice.Tensor(self, dim=0, start=None, end=None, step=1)", slice_of},
      {"select.int(self, dim, index)", select_of},
      {"narrow(self, dim, start, length)", narrow},
      {"slice_scatter(self, src, dim=0, start=None, end=None, step=1)", scatter_through<slice_of>},
      {"select_scatter(self, src, dim, index)", scatter_through<select_of>},
  };
  for (OpRow& row : rows) row.on_complex = OnComplex::kEachPart;
  return rows;
}

}  // namespace rushlight::aten
