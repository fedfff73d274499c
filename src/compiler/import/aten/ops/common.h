// Helpers that several families of ops share: views, shapes, masks and reduced dimensions.
#pragma once

#include "compiler/import/aten/call.h"

// Parts of schemas. No translation reads these parameters: the file records the result's dtype.
#define TENSOR_OPTIONS "dtype=None, layout=None, device=None, pin_memory=None"
#define LIKE_OPTIONS TENSOR_OPTIONS ", memory_format=None"

namespace rushlight::aten {

View reshape_view(const Shape& shape);
View permute_view(const Dims& order);
View slice_view(int dim, const SymInt& start, const SymInt& length, const SymInt& step = 1);
/// A negative index counts from the end of `size`.
View select_view(int dim, const SymInt& index, const SymInt& size);

/// Python's rule for a bound of a slice.
SymInt clamp_bound(const SymInt& bound, const SymInt& size);

/// A view of one of the tensors in the list "tensors".
Item view_of_listed(const Call& call, size_t position, const View& view);
/// For ops that return their argument when they can, and a copy when they cannot.
Outputs view_if(bool shares_memory, const Call& call, const View& view);

/// A copy of `base` whose `view` holds `contents`.
Value written_through(const Call& call, Value base, const View& view, Value contents);
/// The functional form of writing "src" through a view, such as slice_scatter.
template <View (*kView)(Call&)>
Value scatter_through(Call& call) {
  return written_through(call, call.self(), kView(call), call.tensor("src"));
}

/// The shape with one size in place of those from `begin` to `end`.
Shape with_joined_dims(const Shape& shape, int begin, int end);
/// `x`, or a vector of its one element if it has rank 0. PyTorch lets such a tensor have a dim 0.
Value at_least_vector(Value x);

/// The argument "size" if the op has one, or else the shape of its first argument.
Shape shape_to_create(const Call& call);

/// `count` values in float64 from `first` to `last`, by a step that is rounded to their dtype.
Value evenly_spaced(Value first, Value last, const SymInt& count);

/// A negative index counts from the end.
inline constexpr bool kWraps = true;

/// From planes [N, C, P] to a table [N * P, C] in which each pixel's channels lie together.
Value pixel_table(Value planes);

/// The row-major positions of the elements of `x` that are not 0, as a vector whose size is read
/// from the data.
Value nonzero_positions(const Call& call, Value x);

/// The dimensions in a reduction's "dim". None, and an empty list, both mean all of them.
Dims reduced_dims(const Call& call);
/// Drops `dims`, in which `result` has size 1, unless the call keeps them.
Value apply_keepdim(const Call& call, Value result, const Dims& dims);

}  // namespace rushlight::aten
