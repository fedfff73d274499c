// Activation functions.
#include "compiler/import/aten/ops/pointwise.h"
#include "compiler/ops/random.h"

namespace rushlight::aten {
namespace {

using enum ScalarOp;
using P = const Pointwise&;

Value elu(Value x, Value alpha, const Operand& scale, const Operand& input_scale) {
  return where(le(x, 0), apply(kExpm1, {x * input_scale}) * (alpha * scale), x * scale);
}

// The constants are from Klambauer et al., "Self-Normalizing Neural Networks".
Value selu(P x) {
  const Value alpha = full(x->graph(), x.self().dtype(), {}, 1.6732632423543772);
  return elu(x.self(), alpha, 1.0507009873554805, 1);
}

Value rrelu(P x) {
  const Value value = x.self();
  const auto with_share = [&](const Operand& share) {
    return where(lt(0, value), value, value * (x["lower"] + (x["upper"] - x["lower"]) * share));
  };
  if (!x->flag("training")) return with_share(0.5);
  return with_share(random_uniform(x->graph(), value.dtype(), value.shape()));
}

Value softplus(const Pointwise& x) {
  const Value scaled = x.self() * x["beta"];
  return where(lt(x["threshold"], scaled), x.self(), apply(kLog1p, {exp(scaled)}) / x["beta"]);
}

Value prelu(const Pointwise& x) {
  const Value value = x.self();
  const Value slope =
      value.rank() < 2 ? reshape(x["weight"], {}) : along(x["weight"], 1, value.rank());
  return where(lt(0, value), value, value * slope);
}

Value gelu(Call& call) {
  return apply(call.text("approximate") == "tanh" ? kGeluTanh : kGelu, {call.self()});
}

}  // namespace

OpRows activation_ops() {
  return {
      {"relu(self)", unary(kRelu)},
      {"sigmoid special_expit(self)", unary(kSigmoid)},
      {"silu(self)", unary(kSilu)},
      {"hardsigmoid(self)", unary(kHardsigmoid)},
      {"hardswish(self)", unary(kHardswish)},
      {"gelu(self, approximate='none')", gelu},
      {"relu6(self)", [](Call& c) { return apply(kClamp, {c.self(), 0, 6}); }},
      {"hardtanh(self, min_val=-1, max_val=1)",
       pointwise([](P x) { return apply(kClamp, {x.self(), x["min_val"], x["max_val"]}); })},
      {"leaky_relu(self, negative_slope=0.01)", pointwise([](P x) {
         return where(lt(0, x.self()), x.self(), x.self() * x["negative_slope"]);
       })},
      {"_prelu_kernel(self, weight)",
       pointwise([](P x) { return where(lt(0, x.self()), x.self(), x.self() * x["weight"]); })},
      {"prelu(self, weight)", pointwise(prelu)},
      {"elu(self, alpha=1, scale=1, input_scale=1)",
       pointwise([](P x) { return elu(x.self(), x["alpha"], x["scale"], x["input_scale"]); })},
      {"celu(self, alpha=1.0)",
       pointwise([](P x) { return elu(x.self(), x["alpha"], 1, 1 / x["alpha"]); })},
      {"selu(self)", pointwise(selu)},
      {"rrelu(self, lower=0.125, upper=0.3333333333333333, training=False, generator=None)",
       pointwise(rrelu)},
      {"threshold(self, threshold, value)",
       pointwise([](P x) { return where(le(x.self(), x["threshold"]), x["value"], x.self()); })},
      {"hardshrink(self, lambd=0.5)",
       pointwise([](P x) { return where(le(abs(x.self()), x["lambd"]), 0, x.self()); })},
      {"softshrink(self, lambd=0.5)", pointwise([](P x) {
         return x.self() - apply(kClamp, {x.self(), -x["lambd"], x["lambd"]});
       })},
      {"log_sigmoid(self)",
       pointwise([](P x) { return minimum(x.self(), 0) - apply(kLog1p, {exp(-abs(x.self()))}); })},
      {"softplus(self, beta=1, threshold=20)", pointwise(softplus)},
      {"mish(self)",
       pointwise([](P x) { return x.self() * apply(kTanh, {apply(kLog1p, {exp(x.self())})}); })},
  };
}

}  // namespace rushlight::aten
