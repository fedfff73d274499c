// Random tensors. They have PyTorch's distributions, but not its streams.
#include "compiler/ops/random.h"

#include <cmath>

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

Value number(const Call& call, std::string_view name, int fallback) {
  const DType dtype = compute_dtype(call.result_dtype());
  return call.has(name) ? call.tensor(name, dtype) : full(call.graph(), dtype, {}, fallback);
}

Value uniform(Call& call) {
  const DType dtype = call.result_dtype();
  const Value unit = random_uniform(call.graph(), dtype, shape_to_create(call));
  if (!call.has("to")) return cast(unit, dtype);
  const Value low = number(call, "from", 0);
  const Value high = number(call, "to", 1);
  // Rounding can reach the upper bound, which is not in the range.
  const Value drawn = cast(unit * (high - low) + low, dtype);
  return where(eq(drawn, cast(high, dtype)), cast(low, dtype), drawn);
}

Value scaled_normal(const Call& call, const Shape& shape) {
  const Value unit = random_normal(call.graph(), call.result_dtype(), shape);
  return cast(call.has("std") ? unit * number(call, "std", 1) + number(call, "mean", 0) : unit,
              call.result_dtype());
}

Value normal(Call& call) { return scaled_normal(call, shape_to_create(call)); }

Value normal_around(Call& call) {
  return scaled_normal(call, broadcast_shapes(call.self().shape(), call.tensor("std").shape()));
}

Value draw_exponential(Call& call) {
  const Value unit = random_exponential(call.graph(), call.result_dtype(), shape_to_create(call));
  return cast(unit / number(call, "lambd", 1), call.result_dtype());
}

Value randint(Call& call) {
  const SymInt low = call.has("low") ? call.size("low") : 0;
  const SymInt span = call.size("high") - low;
  call.require(less(0, span), "expected high to be above {}, found {}", {low, call.size("high")});
  return cast(
      apply(ScalarOp::kRemainder, {random_bits(call.graph(), shape_to_create(call)), span}) + low,
      call.result_dtype());
}

Value randperm(Call& call) {
  const SymInt count = call.size("n");
  return cast(sorted_positions(random_bits(call.graph(), {count}), 0, false, count),
              call.result_dtype());
}

Value coin_flips(const Shape& shape, Value chance) {
  return lt(random_uniform(chance.graph(), DType::kF32, shape), cast(chance, DType::kF32));
}

Value bernoulli(Call& call) {
  return cast(coin_flips(shape_to_create(call), call.tensor(call.has("p") ? "p" : "self")),
              call.result_dtype());
}

// Each category waits an exponential time at the rate of its weight, and the earliest are drawn.
Value multinomial(Call& call) {
  const Value weights = widened(call.self());
  const int last = weights.rank() - 1;
  const Value is_valid =
      reduce(Combiner::kProduct, le(0, weights) & lt(weights, HUGE_VAL), {last}) &
      reduce(Combiner::kSum, lt(0, weights), {last});
  call.require(call.scope().read_integer(reduce(Combiner::kProduct, flatten(is_valid), {0})),
               "multinomial: expected finite weights of at least 0, and in each row one above 0");
  const SymInt count = call.size("num_samples");
  if (call.flag("replacement") && count != 1) {
    const Value totals = scan(Combiner::kSum, weights, last);
    const Shape shape = with_size(weights.shape(), last, count);
    return search(totals / slice(totals, last, weights.size(last) - 1, 1),
                  random_uniform(call.graph(), weights.dtype(), shape), true);
  }
  const Value waits = random_exponential(call.graph(), weights.dtype(), weights.shape());
  return sorted_positions(weights / waits, last, true, count);
}

// The result, and the mask of what was kept.
Values drop(const Call& call, const Shape& mask_shape) {
  const Value x = widened(call.self());
  const double kept = 1 - call.real("p");
  const Value mask = coin_flips(mask_shape, full(call.graph(), DType::kF64, {}, kept));
  return {cast(x * cast(mask, x.dtype()) * (kept == 0 ? 0 : 1 / kept), call.result_dtype()), mask};
}

Values native_dropout(Call& call) {
  const Value x = call.self();
  if (!call.has("train") || call.flag("train")) return drop(call, x.shape());
  return {x, full(call.graph(), DType::kBool, x.shape(), 1)};
}

bool is_training(const Call& call) { return call.flag("train") && call.real("p") != 0; }

// Some models, such as Tacotron 2, keep their dropout on at inference.
std::function<Outputs(Call&)> dropout(bool drops_channels) {
  return [drops_channels](Call& call) -> Outputs {
    if (!is_training(call)) return same_tensor();
    Shape shape = call.self().shape();
    if (drops_channels) shape = joined(part_of(shape, 0, 2), Shape(shape.size() - 2, 1));
    return drop(call, shape)[0];
  };
}

// These need rows of their own, as their first parameter has another name than in the plain op.
std::function<Outputs(Call&)> dropout_in_place(bool drops_channels) {
  return [drops_channels](Call& call) {
    if (is_training(call)) call.write("self", std::get<Value>(dropout(drops_channels)(call)[0]));
    return same_tensor();
  };
}

Outputs alpha_dropout(Call& call) {
  if (is_training(call)) fail("the model is in training mode; call .eval() before exporting it");
  return same_tensor();
}

}  // namespace

#define INT64_OPTIONS "dtype=4, layout=None, device=None, pin_memory=None"

OpRows random_ops() {
  return {
      {"rand(size, " TENSOR_OPTIONS ")", uniform},
      {"rand_like(self, " LIKE_OPTIONS ")", uniform},
      {"uniform(self, from=0.0, to=1.0, generator=None)", uniform},
      {"randn(size, " TENSOR_OPTIONS ")", normal},
      {"randn_like(self, " LIKE_OPTIONS ")", normal},
      {"normal normal_functional(self, mean=0.0, std=1.0, generator=None)", normal},
      {"normal.float_float(mean, std, size, generator=None, " TENSOR_OPTIONS ")", normal},
      {"normal.Tensor_float(mean, std=1.0, generator=None)", normal_around},
      {"normal.float_Tensor normal.Tensor_Tensor(mean, std, generator=None)", normal_around},
      {"exponential(self, lambd=1.0, generator=None)", draw_exponential},
      {"randint(high, size, " INT64_OPTIONS ")", randint},
      {"randint.low(low, high, size, " INT64_OPTIONS ")", randint},
      {"randint_like(self, high, " LIKE_OPTIONS ")", randint},
      {"randint_like.low_dtype(self, low, high, " LIKE_OPTIONS ")", randint},
      {"randperm(n, " INT64_OPTIONS ")", randperm},
      {"bernoulli(self, generator=None)", bernoulli},
      {"bernoulli.p bernoulli.Tensor(self, p, generator=None)", bernoulli},
      {"bernoulli.float(self, p=0.5, generator=None)", bernoulli},
      {"multinomial(self, num_samples, replacement=False, generator=None)", multinomial},
      {"native_dropout(input, p, train)", native_dropout},
      {"dropout(input, p, train)", dropout(false)},
      {"feature_dropout(input, p, train)", dropout(true)},
      {"alpha_dropout feature_alpha_dropout(input, p, train)", alpha_dropout},
      {"alpha_dropout_ feature_alpha_dropout_(self, p, train)", alpha_dropout},
      {"dropout_(self, p, train)", dropout_in_place(false)},
      {"feature_dropout_(self, p, train)", dropout_in_place(true)},
  };
}

}  // namespace rushlight::aten
