// Lookups, and Python's indexing by tensors and masks.
#include "compiler/ops/indexing.h"

#include <algorithm>

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

Value index_select(Call& call) {
  const Value taken = take(at_least_vector(call.self()), call.dim(), flatten(call.tensor("index")));
  return call.self().rank() == 0 ? reshape(taken, {}) : taken;
}

Value gather_along(Call& call) {
  const Value positions = call.tensor("index");
  if (product(positions.shape()) == 0)
    return full(call.graph(), call.result_dtype(), positions.shape(), 0);
  return reshape(gather(at_least_vector(call.self()), call.dim(), at_least_vector(positions)),
                 positions.shape());
}

Value take_along_dim(Call& call) {
  const Value x = call.self();
  const Value positions = call.tensor("indices");
  if (!call.has("dim")) return take(flatten(x), 0, flatten(positions));
  const int dim = call.dim();
  if (x.rank() == 0) return take(flatten(x), 0, positions, kWraps);
  const Shape shape =
      broadcast_shapes(with_size(x.shape(), dim, 1), with_size(positions.shape(), dim, 1));
  const Value wrapped = where(lt(positions, 0), positions + x.size(dim), positions);
  return gather(expand(x, with_size(shape, dim, x.size(dim))), dim,
                expand(wrapped, with_size(shape, dim, positions.size(dim))));
}

// The indices [count, rank] of the elements of `x` that are not 0. The rank is at least 1.
Value nonzero_indices(const Call& call, Value x) {
  const Value mask = cast(x, DType::kBool);
  const Range limits = {0, product(mask.shape()).range().max};
  const Value count = reduce(Combiner::kSum, cast(flatten(mask), DType::kI64), {0});
  return nonzero(mask, call.scope().read_integer(count, limits));
}

Value nonzero_rows(Call& call) {
  return slice(nonzero_indices(call, at_least_vector(call.self())), 1, 0, call.self().rank());
}

Value nonzero_static(Call& call) {
  const Value rows = nonzero_rows(call);
  const SymInt size = call.size("size");
  const SymInt kept = min(rows.size(0), size);
  const Value blank =
      full(call.graph(), DType::kI64, {size, rows.size(1)}, call.size("fill_value"));
  return update_slice(blank, slice(rows, 0, 0, kept), 0, 0);
}

Values nonzero_columns(Call& call) {
  const Value x = at_least_vector(call.self());
  const Value rows = nonzero_indices(call, x);
  Values columns;
  for (int dim = 0; dim < x.rank(); ++dim) columns.push_back(select(rows, 1, dim));
  return columns;
}

Value masked_select(Call& call) {
  const Shape shape = broadcast_shapes(call.self().shape(), call.tensor("mask").shape());
  return take(flatten(expand(call.self(), shape)), 0,
              nonzero_positions(call, expand(call.tensor("mask"), shape)));
}

bool is_mask(Value index) {
  return index && (index.dtype() == DType::kBool || index.dtype() == DType::kU8);
}

// `mask` as the index of the dimensions of `x` from `dim` on.
Value checked_mask(Value x, int dim, Value mask) {
  const Shape covered = part_of(x.shape(), dim, dim + mask.rank());
  for (int i = 0; i < mask.rank(); ++i) {
    x.graph().require({equal(mask.size(i), covered[i]),
                       "expected a mask of size {} in dimension {}, found {}",
                       {covered[i], dim + i, mask.size(i)}});
  }
  return reshape(cast(mask, DType::kBool), covered);
}

// Counts negative positions from the end, and fails the call on any that are outside `dim`. The
// check is a lookup in a broadcast 0, which costs nothing that grows with the dimension.
Value checked_positions(Value x, int dim, Value positions) {
  const Value zeros = full(x.graph(), DType::kI64, joined(Shape(dim, 1), {x.size(dim)}), 0);
  const Value checked = reshape(take(zeros, dim, flatten(positions), kWraps), positions.shape());
  return checked + where(lt(positions, 0), positions + x.size(dim), positions);
}

// x[i, :, j] as one lookup along one dimension. The dimensions from the first indexed one to the
// last are joined where they lie, so a dense tensor is not moved.
class AdvancedIndex {
 public:
  AdvancedIndex(const Call& call, Value x) : shape_(x.shape()), x_(x) {
    replace_masks(call);
    const auto is_given = [](Value index) { return static_cast<bool>(index); };
    while (!indices_.empty() && !indices_.back()) indices_.pop_back();
    first_ = static_cast<int>(std::ranges::find_if(indices_, is_given) - indices_.begin());
    end_ = static_cast<int>(indices_.size());
    if (end_ == 0 || end_ > x_.rank()) fail("expected from 1 to {} indices", x_.rank());
    join_positions();
    // The result has the new dimensions where the indexed ones were if those are adjacent, else
    // first.
    order_ = row_major(static_cast<int>(picked_shape().size()));
    if (positions_.rank() > index_rank_) {
      std::rotate(order_.begin(), order_.begin() + first_, order_.begin() + first_ + index_rank_);
    }
  }

  Value read() const { return permute(take(rows(), first_, positions_, kWraps), order_); }

  Value write(Value values, Combiner combiner) const {
    const Shape shape = permuted(picked_shape(), order_);
    while (values.shape().size() > shape.size()) values = squeeze(values, 0);
    const Value updates = permute(expand(values, shape), inverse(order_));
    return reshape(put(rows(), first_, positions_, updates, combiner, kWraps), shape_);
  }

 private:
  // A mask becomes the positions of its true elements, in one dimension that joins those it covers.
  void replace_masks(const Call& call) {
    for (const Value index : call.tensors("indices")) {
      if (!is_mask(index)) {
        indices_.push_back(index ? cast(index, DType::kI64) : index);
        continue;
      }
      const int dim = static_cast<int>(indices_.size());
      indices_.push_back(nonzero_positions(call, checked_mask(x_, dim, index)));
      x_ = reshape(x_, with_joined_dims(x_.shape(), dim, dim + index.rank()));
    }
  }

  void join_positions() {
    Shape skipped;  // The sizes of the dimensions that lie between indexed ones.
    for (int dim = first_; dim < end_; ++dim) {
      if (!indices_[dim]) skipped.push_back(x_.size(dim));
    }
    const int rank = static_cast<int>(skipped.size());
    for (int dim = first_, passed = 0; dim < end_; ++dim) {
      Value index = indices_[dim];
      if (index) {
        index_rank_ = std::max(index_rank_, index.rank());
        if (end_ - first_ > 1) index = checked_positions(x_, dim, index);
        index = reshape(index, joined(index.shape(), Shape(rank, 1)));
      } else {
        index = along(iota(x_.graph(), x_.size(dim)), passed++, rank);
      }
      positions_ = positions_ ? positions_ * x_.size(dim) + index : index;
    }
  }

  Value rows() const { return reshape(x_, with_joined_dims(x_.shape(), first_, end_)); }
  Shape picked_shape() const {
    return joined(joined(part_of(x_.shape(), 0, first_), positions_.shape()),
                  part_of(x_.shape(), end_, x_.rank()));
  }

  Shape shape_;
  Value x_;
  Values indices_;  // One for each leading dimension of x_; null if it is taken whole.
  int first_ = 0;
  int end_ = 0;
  int index_rank_ = 0;
  Value positions_;
  Dims order_;
};

// If the only index is a mask, it is shaped to broadcast against the tensor. Otherwise null.
Value lone_mask(const Call& call) {
  const Values indices = call.tensors("indices");
  const auto mask = std::ranges::find_if(indices, is_mask);
  if (mask == indices.end() || std::ranges::count(indices, Value()) + 1 != std::ssize(indices)) {
    return {};
  }
  const int dim = static_cast<int>(mask - indices.begin());
  const Value checked = checked_mask(call.self(), dim, *mask);
  return reshape(checked,
                 joined(checked.shape(), Shape(call.self().rank() - dim - checked.rank(), 1)));
}

Value index_put(Call& call) {
  const Value x = call.self();
  const Value values = call.tensor("values", x.dtype());
  const bool accumulates = call.flag("accumulate");
  // x[mask] = 0 needs no positions, and so no size that depends on data.
  if (const Value mask = product(values.shape()) == 1 ? lone_mask(call) : Value()) {
    const Value value = reshape(values, {});
    return where(mask, accumulates ? x + value : value, x);
  }
  return AdvancedIndex(call, x).write(values, accumulates ? Combiner::kSum : Combiner::kReplace);
}

Value one_hot(Call& call) {
  const Value x = call.self();
  SymInt classes = call.size("num_classes");
  if (classes == -1)
    classes = call.scope().read_integer(reduce(Combiner::kMax, flatten(x), {0})) + 1;
  const Value positions = unsqueeze(x, x.rank());
  const Value zeros = full(call.graph(), DType::kI64, joined(x.shape(), {classes}), 0);
  return scatter(zeros, x.rank(), positions, full(call.graph(), DType::kI64, positions.shape(), 1));
}

}  // namespace

Value nonzero_positions(const Call& call, Value x) {
  return flatten(nonzero_indices(call, flatten(x)));
}

OpRows indexing_ops() {
  constexpr OnComplex kEachPart = OnComplex::kEachPart;
  return {
      {"embedding(weight, indices, padding_idx=-1, scale_grad_by_freq=False, sparse=False)",
       [](Call& c) { return take(c.tensor("weight"), 0, c.tensor("indices")); }},
      {"index_select(self, dim, index)", index_select, kEachPart},
      {"gather(self, dim, index, sparse_grad=False)", gather_along, kEachPart},
      {"take(self, index)",
       [](Call& c) { return take(flatten(c.self()), 0, c.tensor("index"), kWraps); }},
      {"take_along_dim(self, indices, dim=None)", take_along_dim},
      {"one_hot(self, num_classes=-1)", one_hot},
      {"index.Tensor _unsafe_index.Tensor(self, indices)",
       [](Call& c) { return AdvancedIndex(c, c.self()).read(); }, kEachPart},
      {"index_put _unsafe_index_put(self, indices, values, accumulate=False)", index_put,
       kEachPart},
      {"_index_put_impl(self, indices, values, accumulate=False, unsafe=False)", index_put,
       kEachPart},
      {"masked_select(self, mask)", masked_select},
      {"nonzero argwhere(self)", nonzero_rows},
      {"nonzero_static(self, size, fill_value=-1)", nonzero_static},
      {"nonzero_numpy(self)", nonzero_columns},
      {"where(condition)", nonzero_columns},
  };
}

}  // namespace rushlight::aten
