#include "compiler/ops/views.h"

#include <algorithm>

#include "support/error.h"

namespace rushlight {
namespace {

using enum AttributeKind;
using Types = std::vector<Type>;

// The type of a view whose "shape" attribute gives its sizes.
Type declared_type(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 1);
  const auto& shape = node.get<Shape>("shape");
  for (const SymInt& size : shape) {
    rules.require(less_equal(0, size), "expected a size of at least 0, found {}", {size});
  }
  return {node.inputs[0].dtype(), shape};
}

Types infer_constant(const Node& node, Inference& rules) {
  rules.expect_inputs(0, 0);
  const Constant& value = *node.get<ConstantPtr>("value");
  return {{value.dtype(), {value.shape().begin(), value.shape().end()}}};
}

Types infer_reshape(const Node& node, Inference& rules) {
  const Type type = declared_type(node, rules);
  rules.require_equal(product(node.inputs[0].shape()), product(type.shape), "the element count");
  return {type};
}

Types infer_permute(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 1);
  const Value x = node.inputs[0];
  const Dims order = node.dims("order");
  rules.expect(std::ranges::is_permutation(order, row_major(x.rank())), "each dimension once");
  return {{x.dtype(), permuted(x.shape(), order)}};
}

Types infer_slice(const Node& node, Inference& rules) {
  rules.expect_inputs(1, 1);
  const Value x = node.inputs[0];
  const int dim = rules.checked_dim();
  const auto& length = node.get<SymInt>("length");
  require_slice_in_bounds(rules, x.size(dim), node.get<SymInt>("start"), length,
                          node.get<SymInt>("step"));
  return {{x.dtype(), with_size(x.shape(), dim, length)}};
}

Types infer_expand(const Node& node, Inference& rules) {
  const Type type = declared_type(node, rules);
  const Value x = node.inputs[0];
  rules.expect(type.shape.size() == x.shape().size(), "a shape of the same rank");
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (x.size(dim) == 1 || x.size(dim) == type.shape[dim]) continue;
    rules.require(equal(x.size(dim), type.shape[dim]),
                  fmt::format("sizes must match in dimension {}: expected {{}}, found {{}}", dim),
                  {type.shape[dim], x.size(dim)});
  }
  return {type};
}

Types infer_as_strided(const Node& node, Inference& rules) {
  const Type type = declared_type(node, rules);
  const auto& strides = node.get<Shape>("strides");
  rules.expect(strides.size() == type.shape.size(), "a stride for each size");
  SymInt first = node.get<SymInt>("offset");
  SymInt last = first;
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    const SymInt reach = (type.shape[dim] - 1) * strides[dim];
    first = first + min(reach, 0);
    last = last + max(reach, 0);
  }
  const SymInt count = product(node.inputs[0].shape());
  rules.require(max(equal(product(type.shape), 0), less_equal(0, first) * less(last, count)),
                "as_strided: expected elements within 0 to {}, found {} to {}",
                {count - 1, first, last});
  return {type};
}

std::optional<Strided> view_slice(const Node& node, const Strided& operand) {
  return operand.slice(node.dim(), node.get<SymInt>("start"), node.get<SymInt>("length"),
                       node.get<SymInt>("step"));
}

std::optional<Strided> view_expand(const Node& node, const Strided& operand) {
  Strided result = {node.get<Shape>("shape"), operand.strides, operand.offset};
  for (int dim = 0; dim < operand.rank(); ++dim) {
    if (operand.sizes[dim] == 1) result.strides[dim] = 0;
  }
  return result;
}

std::optional<Strided> view_as_strided(const Node& node, const Strided& operand) {
  if (!operand.is_row_major()) return std::nullopt;
  return Strided{node.get<Shape>("shape"), node.get<Shape>("strides"),
                 operand.offset + node.get<SymInt>("offset")};
}

bool moves_only_unit_dims(const Shape& shape, Dims order) {
  std::erase_if(order, [&](int dim) { return shape[dim] == 1; });
  return std::ranges::is_sorted(order);
}

int checked_dim(int dim, int rank) {
  if (dim < 0 || dim >= rank) fail("expected a dimension below {}, found {}", rank, dim);
  return dim;
}

}  // namespace

const OpDef kConstant = {
    .name = "constant",
    .attributes = {{"value", kTensor}},
    .infer = infer_constant,
};

const OpDef kReshape = {
    .name = "reshape",
    .attributes = {{"shape", kIntegers}},
    .infer = infer_reshape,
    .view = [](const Node& node, const Strided& x) { return x.reshape(node.get<Shape>("shape")); },
};

const OpDef kPermute = {
    .name = "permute",
    .attributes = {{"order", kIntegers}},
    .infer = infer_permute,
    .view = [](const Node& node,
               const Strided& x) { return std::optional(x.permute(node.dims("order"))); },
};

const OpDef kSlice = {
    .name = "slice",
    .attributes = {{"dim", kInteger},
                   {"start", kInteger},
                   {"length", kInteger},
                   {"step", kInteger}},
    .infer = infer_slice,
    .view = view_slice,
};

const OpDef kExpand = {
    .name = "expand",
    .attributes = {{"shape", kIntegers}},
    .infer = infer_expand,
    .view = view_expand,
};

const OpDef kAsStrided = {
    .name = "as_strided",
    .attributes = {{"shape", kIntegers}, {"strides", kIntegers}, {"offset", kInteger}},
    .infer = infer_as_strided,
    .view = view_as_strided,
};

void require_slice_in_bounds(Inference& rules, const SymInt& size, const SymInt& start,
                             const SymInt& length, const SymInt& step) {
  const SymInt last = start + (length - 1) * step;
  const SymInt inside =
      less(0, length) * less_equal(0, min(start, last)) * less(max(start, last), size);
  if (length == 1) {
    rules.require(inside, "index {} is out of bounds for a dimension of size {}", {start, size});
  } else {
    rules.require(max(equal(length, 0), inside),
                  "a slice of {} elements from {} does not fit a dimension of size {}",
                  {length, start, size});
  }
}

Value constant(Graph& graph, ConstantPtr value) {
  return graph.add(kConstant, {}, {std::move(value)});
}

ConstantPtr constant_of(Value x) {
  const Node* node = x.made_by(kConstant);
  return node != nullptr ? node->get<ConstantPtr>("value") : nullptr;
}

Value reshape(Value x, const Shape& shape) {
  if (const Node* inner = x.made_by(kReshape)) x = inner->inputs[0];
  return x.shape() == shape ? x : x.graph().add(kReshape, {x}, {shape});
}

Value permute(Value x, const Dims& order) {
  const bool is_valid = std::ranges::is_permutation(order, row_major(x.rank()));
  if (is_valid && moves_only_unit_dims(x.shape(), order)) {
    return reshape(x, permuted(x.shape(), order));
  }
  if (const Node* inner = x.made_by(kPermute); is_valid && inner != nullptr) {
    return permute(inner->inputs[0], permuted(inner->dims("order"), order));
  }
  return x.graph().add(kPermute, {x}, {Shape(order.begin(), order.end())});
}

Value slice(Value x, int dim, const SymInt& start, const SymInt& length, const SymInt& step) {
  if (start == 0 && step == 1 && length == x.size(dim)) return x;
  return x.graph().add(kSlice, {x}, {SymInt(dim), start, length, step});
}

Value expand(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (x.shape().size() > shape.size()) {
    fail("cannot broadcast shape {} to {}", to_string(x.shape()), to_string(shape));
  }
  x = reshape(x, joined(Shape(shape.size() - x.shape().size(), 1), x.shape()));
  return x.shape() == shape ? x : x.graph().add(kExpand, {x}, {shape});
}

Value as_strided(Value x, const Strided& layout) {
  return x.graph().add(kAsStrided, {x}, {layout.sizes, layout.strides, layout.offset});
}

Value flatten(Value x) { return reshape(x, {product(x.shape())}); }

Value unsqueeze(Value x, int dim) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + checked_dim(dim, x.rank() + 1), 1);
  return reshape(x, shape);
}

Value squeeze(Value x, int dim) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + checked_dim(dim, x.rank()));
  return reshape(x, shape);
}

Value transpose(Value x, int first, int second) {
  Dims order = row_major(x.rank());
  std::swap(order.at(first), order.at(second));
  return permute(x, order);
}

Value move_dim(Value x, int from, int to) {
  Dims order = row_major(x.rank());
  order.erase(order.begin() + checked_dim(from, x.rank()));
  order.insert(order.begin() + checked_dim(to, x.rank()), from);
  return permute(x, order);
}

Value select(Value x, int dim, const SymInt& index) {
  return squeeze(slice(x, dim, index, 1), dim);
}

Value flip(Value x, int dim) {
  return x.size(dim) == 1 ? x : slice(x, dim, x.size(dim) - 1, x.size(dim), -1);
}

Value along(Value vector, int dim, int rank) {
  return reshape(vector, with_size(Shape(rank, 1), dim, product(vector.shape())));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (size_t dim = 0; dim < b.size(); ++dim) {
    SymInt& size = result[a.size() - b.size() + dim];
    if (size == 1 || (b[dim] != 1 && b[dim].is_constant() && !size.is_constant())) size = b[dim];
  }
  return result;
}

Shape resolve_shape(Shape wanted, Shape old) {
  const auto unknown = std::ranges::find(wanted, SymInt(-1));
  if (unknown == wanted.end()) return wanted;
  *unknown = 1;
  // Cancelling equal sizes first keeps the quotient exact, and defined when one of them is 0.
  Shape known;
  for (const SymInt& size : wanted) {
    const auto same = std::ranges::find(old, size);
    if (same == old.end()) {
      known.push_back(size);
    } else {
      old.erase(same);
    }
  }
  *unknown = floor_div(product(old), product(known));
  return wanted;
}

Shape with_size(Shape shape, int dim, const SymInt& size) {
  shape.at(dim) = size;
  return shape;
}

Shape part_of(const Shape& shape, int begin, int end) {
  if (begin < 0 || begin > end || end > std::ssize(shape)) {
    fail("expected more dimensions than shape {} has", to_string(shape));
  }
  return {shape.begin() + begin, shape.begin() + end};
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace rushlight
