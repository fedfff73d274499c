// Contractions by labelled dimensions, as a series of matrix products.
#include <algorithm>
#include <map>

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// A letter stands for itself, and the dimensions under "..." count up to -1.
using Labels = std::vector<int>;

struct Labelled {
  Value value;
  Labels labels;
};

bool contains(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

int dim_of(const Labelled& x, int label) {
  return static_cast<int>(std::ranges::find(x.labels, label) - x.labels.begin());
}

Labels chained(std::initializer_list<Labels> parts) {
  Labels all;
  for (const Labels& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Shape sizes_of(const Labelled& x, const Labels& labels) {
  Shape sizes;
  for (const int label : labels) sizes.push_back(x.value.size(dim_of(x, label)));
  return sizes;
}

Value arranged(const Labelled& x, const Labels& labels) {
  Dims order;
  for (const int label : labels) order.push_back(dim_of(x, label));
  return permute(x.value, order);
}

// Where a label occurs twice, only the diagonal counts.
Labelled without_repeats(Labelled x) {
  for (int dim = x.value.rank() - 1; dim > 0; --dim) {
    const int first = dim_of(x, x.labels[dim]);
    if (first == dim) continue;
    Strided layout = Strided::dense(x.value.shape());
    x.value.graph().require({equal(layout.sizes[first], layout.sizes[dim]),
                             "einsum: expected one size for a repeated letter, found {} and {}",
                             {layout.sizes[first], layout.sizes[dim]}});
    layout.strides[first] = layout.strides[first] + layout.strides[dim];
    layout.sizes.erase(layout.sizes.begin() + dim);
    layout.strides.erase(layout.strides.begin() + dim);
    x.value = as_strided(x.value, layout);
    x.labels.erase(x.labels.begin() + dim);
  }
  return x;
}

// Sums over each dimension whose label is not `needed`.
Labelled keep_only(const Labelled& x, const Labels& needed) {
  Dims dims;
  for (const int label : x.labels) {
    if (!contains(needed, label)) dims.push_back(dim_of(x, label));
  }
  Labels kept = x.labels;
  std::erase_if(kept, [&](int label) { return !contains(needed, label); });
  return {reshape(reduce(Combiner::kSum, x.value, dims), sizes_of(x, kept)), kept};
}

// A dimension of size 1 is broadcast, which is the same as not having it.
Labelled without_broadcast_dims(const Labelled& x, const Labelled& other) {
  Labels kept = x.labels;
  std::erase_if(kept, [&](int label) {
    return contains(other.labels, label) && x.value.size(dim_of(x, label)) == 1;
  });
  return keep_only(x, kept);
}

// The product of two operands, summed over the labels that are not `needed` later.
Labelled contract(Labelled a, Labelled b, const Labels& needed) {
  a = without_broadcast_dims(a, b);
  b = without_broadcast_dims(b, a);
  a = keep_only(a, chained({needed, b.labels}));
  b = keep_only(b, chained({needed, a.labels}));
  Labels batch, rows, inner, columns;
  for (const int label : a.labels) {
    (!contains(b.labels, label) ? rows : contains(needed, label) ? batch : inner).push_back(label);
  }
  for (const int label : b.labels) {
    if (!contains(a.labels, label)) columns.push_back(label);
  }
  const Shape batch_sizes = sizes_of(a, batch);
  const Shape shared = joined(batch_sizes, sizes_of(a, inner));
  const Value left = arranged(a, chained({batch, rows, inner}));
  const Value right =
      expand(arranged(b, chained({batch, inner, columns})), joined(shared, sizes_of(b, columns)));
  const SymInt depth = product(sizes_of(a, inner));
  const Value first = reshape(left, joined(batch_sizes, {product(sizes_of(a, rows)), depth}));
  const Value second = reshape(right, joined(batch_sizes, {depth, product(sizes_of(b, columns))}));
  return {reshape(depth == 1 ? first * second : matmul(first, second),
                  joined(joined(batch_sizes, sizes_of(a, rows)), sizes_of(b, columns))),
          chained({batch, rows, columns})};
}

// `path` holds pairs of positions. Each pair leaves the list, and its product joins the end.
Value contract_all(std::vector<Labelled> operands, const Labels& result, const Shape& path) {
  for (Labelled& operand : operands) operand = without_repeats(operand);
  for (size_t step = 0; operands.size() > 1; step += 2) {
    // Without a path, the product so far meets the next operand.
    const auto last = std::ssize(operands) - 1;
    const bool is_planned = step + 1 < path.size();
    const auto [first, second] =
        std::minmax({is_planned ? path[step].value() : 0, is_planned  ? path[step + 1].value()
                                                          : step == 0 ? 1
                                                                      : last});
    if (first < 0 || first == second || second > last) fail("the contraction path is not valid");
    const Labelled a = operands[first];
    const Labelled b = operands[second];
    operands.erase(operands.begin() + second);
    operands.erase(operands.begin() + first);
    Labels needed = result;
    for (const Labelled& later : operands) needed = chained({needed, later.labels});
    operands.push_back(contract(a, b, needed));
  }
  const Labelled total = keep_only(operands.at(0), result);
  if (total.labels.size() != result.size()) fail("expected each letter of the result once");
  return arranged(total, result);
}

constexpr std::string_view kEllipsis = "...";

Labels parse_labels(std::string_view text, int ellipsis_rank) {
  Labels labels;
  while (!text.empty()) {
    const bool is_ellipsis = text.starts_with(kEllipsis);
    for (int label = -ellipsis_rank; is_ellipsis && label < 0; ++label) labels.push_back(label);
    if (!is_ellipsis) labels.push_back(static_cast<unsigned char>(text[0]));
    text.remove_prefix(is_ellipsis ? kEllipsis.size() : 1);
  }
  return labels;
}

Outputs einsum(Call& call) {
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string_view terms = std::string_view(equation).substr(0, arrow);

  std::vector<Labelled> operands;
  std::map<int, int> counts;
  int ellipsis_rank = 0;
  for (const Value x : call.tensors("tensors")) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const int hidden = x.rank() - static_cast<int>(parse_labels(term, 0).size());
    const Labels labels = parse_labels(term, hidden);
    if (std::ssize(labels) != x.rank()) fail("'{}' does not fit {}", term, to_string(x.type()));
    ellipsis_rank = std::max(ellipsis_rank, hidden);
    for (const int label : labels) ++counts[label];
    operands.push_back({x, labels});
  }
  // With no arrow, the result has "..." and then the letters that occur once, in order.
  Labels result;
  for (const auto& [label, count] : counts) {
    if (label < 0 || count == 1) result.push_back(label);
  }
  if (arrow != std::string::npos) result = parse_labels(equation.substr(arrow + 2), ellipsis_rank);
  // Of one operand with nothing to sum, PyTorch gives a view.
  if (operands.size() == 1 && result.size() == counts.size()) {
    return view_of_listed(call, 0, {[labels = operands[0].labels, result](Value x) {
                            return contract_all({{x, labels}}, result, {});
                          }});
  }
  for (Labelled& operand : operands)
    operand.value = widened(cast(operand.value, call.result_dtype()));
  const Shape path = call.has("path") ? call.sizes("path") : Shape();
  return cast(contract_all(operands, result, path), call.result_dtype());
}

Value tensordot(Call& call) {
  const auto operand = [&](std::string_view name, std::string_view dims_name, int first_label) {
    Labelled x = {widened(call.tensor(name)), row_major(call.tensor(name).rank())};
    for (int& label : x.labels) label += first_label;
    int shared = 0;
    for (const int dim : call.dims(dims_name, x.value.rank())) x.labels.at(dim) = --shared;
    return x;
  };
  const Labelled a = operand("self", "dims_self", 0);
  const Labelled b = operand("other", "dims_other", kMaxRank);
  Labels result = chained({a.labels, b.labels});
  std::erase_if(result, [](int label) { return label < 0; });
  return cast(contract_all({a, b}, result, {}), call.result_dtype());
}

}  // namespace

OpRows einsum_ops() {
  return {
      {"einsum(equation, tensors, path=None)", einsum},
      {"tensordot(self, other, dims_self, dims_other)", tensordot},
  };
}

}  // namespace rushlight::aten
