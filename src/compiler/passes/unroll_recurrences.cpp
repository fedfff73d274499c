// format/cell.h has the rules that this spells out.
#include "compiler/ir/rewrite.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/recurrence.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

// Beyond this the graph, and another runtime's time to load it, would be unreasonable.
constexpr int64_t kMaxSteps = 4096;

Value sigmoid_of(Value x) { return apply(ScalarOp::kSigmoid, {x}); }
Value tanh_of(Value x) { return apply(ScalarOp::kTanh, {x}); }

// Each gate has a product of its own, so that in int8 it has a range of its own.
class Unroller {
 public:
  explicit Unroller(const Node& node)
      : in_(node.inputs),
        cell_(static_cast<Cell>(node.integer("cell"))),
        units_(floor_div(in_[1].size(0), gate_count(cell_))),
        h_(slice(in_[3], 1, 0, in_[1].size(1))) {
    for (int gate = 0; gate < gate_count(cell_); ++gate) {
      weights_.push_back(slice(in_[1], 0, gate * units_, units_));
      biases_.push_back(slice(in_[2], 0, gate * units_, units_));
    }
    if (cell_ == Cell::kLstm) c_ = slice(in_[3], 1, h_.size(1), units_);
  }

  /// The state after the next step.
  Value step(Value gate_inputs) {
    const auto x = [&](int gate) { return slice(gate_inputs, 1, gate * units_, units_); };
    const auto r = [&](int gate) { return linear(h_, weights_[gate], biases_[gate]); };
    // In separate statements, as the order of the nodes must not depend on the compiler.
    const auto sum = [&](int gate) {
      const Value given = x(gate);
      return given + r(gate);
    };
    if (cell_ == Cell::kGru) {
      const Value reset = sigmoid_of(sum(0));
      const Value update = sigmoid_of(sum(1));
      const Value gated = reset * r(2);
      const Value candidate = tanh_of(x(2) + gated);
      return h_ = candidate + update * (h_ - candidate);
    }
    if (cell_ != Cell::kLstm)
      return h_ = apply(cell_ == Cell::kTanh ? ScalarOp::kTanh : ScalarOp::kRelu, {sum(0)});
    const Value input_gate = sigmoid_of(sum(0));
    const Value kept = sigmoid_of(sum(1)) * c_;
    const Value added = input_gate * tanh_of(sum(2));
    const Value output_gate = sigmoid_of(sum(3));
    c_ = kept + added;
    h_ = output_gate * tanh_of(c_);
    if (in_.size() == 5) h_ = linear(h_, in_[4], {});
    return concat({h_, c_}, 1);
  }

 private:
  const Values& in_;
  Cell cell_;
  SymInt units_;
  Value h_;
  Value c_;
  Values weights_;
  Values biases_;
};

// Row `index` of x. A reversed sequence is read where it lies.
Value row_of(Value x, int64_t index) {
  const Node* view = x.made_by(kSlice);
  if (view == nullptr || view->dim() != 0) return select(x, 0, index);
  return select(view->inputs[0], 0, view->get<SymInt>("start") + view->get<SymInt>("step") * index);
}

Value unroll(const Site& site) {
  const Node& node = site.node;
  if (!node.is(kRecurrence)) return {};
  const SymInt& length = node.inputs[0].size(0);
  if (!length.is_constant() || length.value() < 1 || length.value() > kMaxSteps) return {};
  Unroller unroller(node);
  Values states;
  for (int64_t step = 0; step < length.value(); ++step)
    states.push_back(unsqueeze(unroller.step(row_of(node.inputs[0], step)), 0));
  return concat(states, 0);
}

// Other runtimes have no views, and few can reverse a tensor.
Value without_reversal(const Site& site) {
  const Node& node = site.node;
  if (!node.is(kSlice) || node.get<SymInt>("step") != -1) return {};
  const Value x = node.inputs[0];
  const SymInt& length = node.get<SymInt>("length");
  if (!length.is_constant() || length.value() < 1 || length.value() > kMaxSteps) return {};
  Values parts;
  for (int64_t i = 0; i < length.value(); ++i)
    parts.push_back(slice(x, node.dim(), node.get<SymInt>("start") - i, 1));
  return concat(parts, node.dim());
}

}  // namespace

GraphPtr unroll_recurrences(const Graph& graph) {
  return rewrite(*rewrite(graph, unroll), without_reversal);
}

}  // namespace rushlight
