// Python numbers: sizes, elements read from tensors, arithmetic on them, and assertions.
#include <algorithm>

#include "compiler/import/aten/call.h"
#include "compiler/import/aten/formula.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

using IntegerOp = SymInt (*)(const SymInt&, const SymInt&);

Item item_of(const Call& call, std::string_view name) {
  return call.scope().item_of(call.argument(name));
}
bool is_real(const Call& call, std::string_view name) {
  return std::holds_alternative<Real>(item_of(call, name));
}
bool has_real_operand(const Call& call) { return is_real(call, "a") || is_real(call, "b"); }

Value on_tensors(const Call& call, ScalarOp op, DType dtype) {
  return apply(op, {call.tensor("a", dtype), call.tensor("b", dtype)});
}

// Computes on tensors an integer op that size expressions cannot express.
Item through_tensors(const Call& call, ScalarOp op) {
  return call.scope().read_integer(on_tensors(call, op, DType::kI64));
}

std::function<Outputs(Call&)> arithmetic(ScalarOp on_reals, IntegerOp on_integers) {
  return [=](Call& call) -> Item {
    if (has_real_operand(call)) return Real{on_tensors(call, on_reals, DType::kF64)};
    return on_integers(call.size("a"), call.size("b"));
  };
}

std::function<Outputs(Call&)> comparison(ScalarOp on_reals, IntegerOp on_integers,
                                         bool is_swapped = false) {
  const std::string_view a = is_swapped ? "b" : "a";
  const std::string_view b = is_swapped ? "a" : "b";
  return [=](Call& call) -> Item {
    if (!has_real_operand(call)) return SymBool{on_integers(call.size(a), call.size(b))};
    const Value holds = apply(on_reals, {call.tensor(a, DType::kF64), call.tensor(b, DType::kF64)});
    return SymBool{call.scope().read_integer(holds)};
  };
}

std::function<Outputs(Call&)> bitwise(ScalarOp on_integers, IntegerOp on_booleans) {
  return [=](Call& call) -> Item {
    const bool are_booleans = std::holds_alternative<SymBool>(item_of(call, "a")) &&
                              std::holds_alternative<SymBool>(item_of(call, "b"));
    return are_booleans ? SymBool{on_booleans(call.size("a"), call.size("b"))}
                        : through_tensors(call, on_integers);
  };
}

std::function<Outputs(Call&)> to_integer(ScalarOp rounding) {
  return [=](Call& call) -> Item {
    if (!is_real(call, "a")) return call.size("a");
    return call.scope().read_integer(cast(apply(rounding, {call.tensor("a")}), DType::kI64));
  };
}

Item raise(Call& call) {
  if (has_real_operand(call) || call.size("b").range().max < 0) {
    return Real{on_tensors(call, ScalarOp::kPow, DType::kF64)};
  }
  const std::optional<SymInt> expanded = power(call.size("a"), call.size("b"));
  return expanded ? *expanded : through_tensors(call, ScalarOp::kPow);
}

Item choose_item(Call& call) {
  if (!has_real_operand(call))
    return select(call.size("condition"), call.size("a"), call.size("b"));
  return Real{where(call.tensor("condition", DType::kBool), call.tensor("a", DType::kF64),
                    call.tensor("b", DType::kF64))};
}

// The message with which export asserts, right after the node, that its result is not negative.
const std::string* claim_of_sign(const Call& call) {
  const std::vector<Node>& nodes = call.scope().source().nodes;
  const auto at = std::ranges::find(nodes, &call.node(), [](const Node& node) { return &node; });
  if (nodes.end() - at < 3) return nullptr;
  const Node& test = at[1];
  const Node& claim = at[2];
  if (test.target != "_operator.ge" || claim.target != "aten._assert_scalar.default" ||
      test.inputs.size() != 2 || claim.inputs.size() != 2 ||
      names_in(test.inputs[0].argument) != output_names(*at) ||
      names_in(claim.inputs[0].argument) != output_names(test)) {
    return nullptr;
  }
  const auto* bound = std::get_if<int64_t>(&test.inputs[1].argument.value);
  if (bound == nullptr || *bound != 0) return nullptr;
  return std::get_if<std::string>(&claim.inputs[1].argument.value);
}

Item element(Call& call) {
  const Value x = reshape(call.self(), {});
  if (is_float(x.dtype())) return Real{cast(x, DType::kF64)};
  SymInt value = call.scope().read_integer(x);
  if (x.dtype() == DType::kBool) return SymBool{value};
  const std::string* claim = claim_of_sign(call);
  if (claim == nullptr) return value;
  // Sizes that are computed from it, such as a cache's length, then have a known sign too.
  call.require(less_equal(0, value), *claim, {});
  return max(value, 0);
}

bool is_fixed(const RecordedSize& size) { return size.formula.kind == Formula::Kind::kInteger; }

// Nothing here lays tensors out as PyTorch does, so only strides that follow from the sizes, or
// that never change, can be given.
Strided eager_strides(const Call& call) {
  Strided example = call.eager_layout("self");
  if (std::ranges::all_of(call.meta("self").strides, is_fixed)) return example;
  example.offset = 0;
  if (!Strided::dense(example.sizes, example.order()).is_same_as(example)) {
    fail("the strides of a dynamic tensor with gaps are not supported");
  }
  return Strided::dense(call.self().shape(), example.order());
}

// Whether nothing is asked of the integer `name` but `name >= 0`.
bool only_sign_matters(const Graph& graph, const std::string& name) {
  for (const Node& node : graph.nodes) {
    if (std::ranges::count(input_names(node), name) == 0) continue;
    const auto* bound = std::get_if<int64_t>(&node.inputs.back().argument.value);
    if (node.target != "_operator.ge" || bound == nullptr || *bound != 0) return false;
  }
  return std::ranges::count(names_in({graph.outputs}), name) == 0;
}

// For a slice that starts where the data says, export asserts that the offset is not negative.
Item storage_offset(Call& call) {
  const RecordedSize& offset = call.meta("self").storage_offset;
  if (is_fixed(offset)) return SymInt(offset.formula.integer);
  if (!only_sign_matters(call.scope().source(), output_names(call.node()).at(0))) {
    fail("the value of a storage offset that varies is not supported");
  }
  return SymInt(0);
}

Outputs assertion(const Call& call, const SymInt& holds, std::string_view message,
                  Shape values = {}) {
  if (!call.scope().translation().false_assumptions.contains(holds))
    call.require(holds, std::string(message), std::move(values));
  return {};
}

Outputs constrain_range(const Call& call, int64_t lowest) {
  const SymInt value = call.size("size");
  const SymInt least = call.has("min") ? call.size("min") : lowest;
  assertion(call, less_equal(least, value), "expected a value of at least {}, found {}",
            {least, value});
  if (call.has("max")) {
    call.require(less_equal(value, call.size("max")), "expected a value of at most {}, found {}",
                 {call.size("max"), value});
  }
  return {};
}

Outputs assert_tensor(Call& call) {
  const SymInt holds = call.scope().read_integer(call.tensor("self", DType::kBool));
  return assertion(call, holds,
                   call.has("assert_msg") ? call.text("assert_msg") : "an assertion failed");
}

}  // namespace

OpRows scalar_ops() {
  using enum ScalarOp;
  using S = const SymInt&;
  constexpr OnComplex kEither = OnComplex::kEither;
  const IntegerOp not_equal = [](S a, S b) { return 1 - equal(a, b); };
  const IntegerOp times = [](S a, S b) { return a * b; };
  return {
      {"sym_size.int(self, dim)", [](Call& c) -> Item { return c.self().size(c.dim()); }, kEither},
      {"sym_numel(self)", [](Call& c) -> Item { return product(c.self().shape()); }, kEither},
      {"sym_stride.int(self, dim)",
       [](Call& c) -> Item { return eager_strides(c).strides.at(c.dim()); }, kEither},
      {"sym_storage_offset(self)", storage_offset, kEither},
      {"item _local_scalar_dense(self)", element},

      {"_operator::add(a, b)", arithmetic(kAdd, [](S a, S b) { return a + b; })},
      {"_operator::sub(a, b)", arithmetic(kSub, [](S a, S b) { return a - b; })},
      {"_operator::mul(a, b)", arithmetic(kMul, times)},
      {"_operator::floordiv(a, b)", arithmetic(kFloorDivide, floor_div)},
      {"_operator::mod(a, b)", arithmetic(kRemainder, floor_mod)},
      {"torch::sym_min(a, b)", arithmetic(kMinimum, min)},
      {"torch::sym_max(a, b)", arithmetic(kMaximum, max)},
      {"_operator::truediv(a, b)",
       [](Call& c) -> Item { return Real{on_tensors(c, kDiv, DType::kF64)}; }},
      {"_operator::pow(a, b)", raise},
      {"_operator::pos(a)", [](Call& c) { return item_of(c, "a"); }},
      {"_operator::neg(a)",
       [](Call& c) { return is_real(c, "a") ? Item(Real{-c.tensor("a")}) : -c.size("a"); }},
      {"_operator::abs(a)",
       [](Call& c) {
         return is_real(c, "a") ? Item(Real{abs(c.tensor("a"))}) : max(c.size("a"), -c.size("a"));
       }},
      {"_operator::lshift(a, b)", [](Call& c) { return through_tensors(c, kShiftLeft); }},
      {"_operator::rshift(a, b)", [](Call& c) { return through_tensors(c, kShiftRight); }},
      {"_operator::and_(a, b)", bitwise(kAnd, times)},
      {"_operator::or_(a, b)", bitwise(kOr, max)},
      {"_operator::xor(a, b)", bitwise(kXor, not_equal)},
      {"_operator::eq(a, b)", comparison(kEq, equal)},
      {"_operator::ne(a, b)", comparison(kNe, not_equal)},
      {"_operator::lt(a, b)", comparison(kLt, less)},
      {"_operator::le(a, b)", comparison(kLe, less_equal)},
      {"_operator::gt(a, b)", comparison(kLt, less, true)},
      {"_operator::ge(a, b)", comparison(kLe, less_equal, true)},
      {"torch::sym_not(a)", [](Call& c) -> Item { return SymBool{equal(c.size("a"), 0)}; }},
      {"torch::sym_ite(condition, a, b)", choose_item},
      {"torch::sym_float(a)", [](Call& c) -> Item { return Real{c.tensor("a", DType::kF64)}; }},
      {"torch::_sym_sqrt torch::sym_sqrt(a)",
       [](Call& c) -> Item { return Real{sqrt(c.tensor("a", DType::kF64))}; }},
      {"torch::sym_int math::trunc(a)", to_integer(kTrunc)},
      {"math::floor(a)", to_integer(kFloor)},
      {"math::ceil(a)", to_integer(kCeil)},
      {"builtins::round(a)", to_integer(kRound)},

      {"_assert_scalar(self, assert_msg)",
       [](Call& c) { return assertion(c, c.size("self"), c.text("assert_msg")); }},
      {"_assert_async(self)", assert_tensor},
      {"_assert_async.msg(self, assert_msg)", assert_tensor},
      {"sym_constrain_range(size, min=None, max=None)",
       [](Call& c) { return constrain_range(c, INT64_MIN); }},
      {"sym_constrain_range_for_size(size, min=None, max=None)",
       [](Call& c) { return constrain_range(c, 0); }},
      // Every tensor's dtype and shape are checked against PyTorch's metadata anyway.
      {"_assert_tensor_metadata(a, size=None, stride=None, dtype=None, device=None, layout=None)",
       [](Call&) { return Outputs(); }, kEither},
  };
}

}  // namespace rushlight::aten
