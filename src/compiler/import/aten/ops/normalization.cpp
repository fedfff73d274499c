// Softmax and the normalisation layers.
#include "compiler/ops/normalization.h"

#include <limits>

#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/reductions.h"

namespace rushlight::aten {
namespace {

std::function<Outputs(Call&)> along_dim(Value (*rowwise)(Value)) {
  return [rowwise](Call& call) {
    const Value x = at_least_vector(cast(call.self(), call.result_dtype()));
    const int last = x.rank() - 1;
    return reshape(move_dim(rowwise(move_dim(x, call.dim(), last)), last, call.dim()),
                   call.self().shape());
  };
}

struct Moments {
  Value mean;
  Value variance;
};

Moments moments(Value x, const Dims& dims) {
  const Value mean = reduce(Combiner::kMean, x, dims);
  const Value centred = x - mean;
  return {mean, reduce(Combiner::kMean, centred * centred, dims)};
}

// The "native" forms also give each row's mean and inverse standard deviation.
Outputs with_statistics(const Call& call, Value result, Value rows, const Shape& shape) {
  if (call.result_count() == 1) return result;
  auto [mean, variance] = moments(widened(rows), {rows.rank() - 1});
  if (rows.size(-1).range().min == 0)  // PyTorch gives an empty row a mean of 0.
    mean = where(full(rows.graph(), DType::kBool, {}, equal(rows.size(-1), 0)), 0, mean);
  return {result, reshape(cast(mean, call.result_dtype(1)), shape),
          reshape(cast(rsqrt(variance + call.real("eps")), call.result_dtype(2)), shape)};
}

// The input with its normalised dimensions joined into one.
Value rows_of(const Call& call) {
  const Value x = call.self();
  const int outer = x.rank() - static_cast<int>(call.sizes("normalized_shape").size());
  return reshape(x, with_joined_dims(x.shape(), outer, x.rank()));
}

Shape statistics_shape(const Call& call) {
  Shape shape = call.self().shape();
  shape.resize(shape.size() - call.sizes("normalized_shape").size());
  shape.resize(call.self().rank(), 1);
  return shape;
}

Value flat_or_null(const Call& call, std::string_view name) {
  return call.has(name) ? flatten(call.tensor(name)) : Value();
}

Outputs layer_norm_layer(Call& call) {
  const Value rows = rows_of(call);
  const Value result =
      layer_norm(rows, flat_or_null(call, "weight"), flat_or_null(call, "bias"), call.real("eps"));
  return with_statistics(call, reshape(result, call.self().shape()), rows, statistics_shape(call));
}

Outputs rms_norm_layer(Call& call) {
  const double least = call.self().dtype() == DType::kF64 ? std::numeric_limits<double>::epsilon()
                                                          : std::numeric_limits<float>::epsilon();
  const double epsilon = call.has("eps") ? call.real("eps") : least;
  const Value rows = rows_of(call);
  const Value result =
      reshape(rms_norm(rows, flat_or_null(call, "weight"), epsilon), call.self().shape());
  if (call.result_count() == 1) return result;
  const Value power = reduce(Combiner::kMean, widened(rows) * widened(rows), {rows.rank() - 1});
  return {result,
          reshape(cast(rsqrt(power + epsilon), call.result_dtype(1)), statistics_shape(call))};
}

Value per_channel(const Call& call, std::string_view name, Value x) {
  return along(call.tensor(name, x.dtype()), 1, x.rank());
}

Value with_channel_affine(const Call& call, Value x) {
  if (call.has("weight")) x = x * per_channel(call, "weight", x);
  if (call.has("bias")) x = x + per_channel(call, "bias", x);
  return cast(x, call.result_dtype());
}

Outputs normalize_groups(const Call& call, const SymInt& groups) {
  const Value x = widened(call.self());
  const Value result = cast(group_norm(x, groups, flat_or_null(call, "weight"),
                                       flat_or_null(call, "bias"), call.real("eps")),
                            call.result_dtype());
  return with_statistics(call, result, rows_of_groups(x, groups), {x.size(0), groups});
}

// With stored statistics it is one multiply and one add by constants, which fold into a
// convolution before it.
Value normalize_by_running_statistics(const Call& call) {
  const Value x = widened(call.self());
  Value scale = 1 / sqrt(per_channel(call, "running_var", x) + call.real("eps"));
  if (call.has("weight")) scale = scale * per_channel(call, "weight", x);
  const Value shift = per_channel(call, "running_mean", x) * scale;
  return cast(x * scale + (call.has("bias") ? per_channel(call, "bias", x) - shift : -shift),
              call.result_dtype());
}

// `latest` holds a statistic for each channel, or for each sample and channel.
Value blended(const Call& call, std::string_view name, Value latest) {
  const double momentum = call.real("momentum");
  const Value average = flatten(reduce(Combiner::kMean, latest, {0}));
  const Value old = call.tensor(name);
  return cast(cast(old, average.dtype()) * (1 - momentum) + average * momentum, old.dtype());
}

// Some forms of batch norm give statistics or work space that are empty.
void add_empty_results(const Call& call, Outputs& outputs, size_t count) {
  while (outputs.size() < count) {
    outputs.emplace_back(full(call.graph(), call.result_dtype(outputs.size()), {0}, 0));
  }
}

// The "functional" forms give the running statistics as their last results, and leave their
// arguments alone.
Outputs with_running_statistics(const Call& call, Outputs outputs, Value mean, Value variance) {
  const bool is_functional = call.node().target.ends_with("_functional.default");
  add_empty_results(call, outputs, call.result_count() - (is_functional ? 2 : 0));
  for (const auto& [name, latest] :
       {std::pair("running_mean", mean), std::pair("running_var", variance)}) {
    if (!call.has(name)) continue;
    const Value updated = latest ? blended(call, name, latest) : call.tensor(name);
    if (is_functional) {
      outputs.emplace_back(updated);
    } else {
      call.write(name, updated);
    }
  }
  return outputs;
}

Outputs normalize_by_own_statistics(const Call& call, bool includes_batch) {
  const Value x = widened(call.self());
  Dims dims = row_major(x.rank());
  std::erase_if(dims, [&](int dim) { return dim == 1 || (dim == 0 && !includes_batch); });
  const auto [mean, variance] = moments(x, dims);
  const Value inverse_deviation = rsqrt(variance + call.real("eps"));
  Outputs outputs = with_channel_affine(call, (x - mean) * inverse_deviation);
  if (call.result_count() > 1) {
    outputs.emplace_back(flatten(cast(mean, call.result_dtype(1))));
    outputs.emplace_back(flatten(cast(inverse_deviation, call.result_dtype(2))));
  }
  const SymInt count = product(permuted(x.shape(), dims));
  return with_running_statistics(call, outputs, mean, variance * count / (count - 1));
}

Outputs batch_norm(Call& call) {
  // PyTorch copies an empty input before it looks for its channels.
  if (call.result_count() == 1 && product(call.self().shape()) == 0) return call.self();
  if (call.has("training") && call.flag("training")) return normalize_by_own_statistics(call, true);
  return with_running_statistics(call, normalize_by_running_statistics(call), {}, {});
}

Outputs instance_norm(Call& call) {
  if (!call.flag("use_input_stats")) return normalize_by_running_statistics(call);
  if (call.has("running_mean")) return normalize_by_own_statistics(call, false);
  return normalize_groups(call, call.self().size(1));
}

}  // namespace

OpRows normalization_ops() {
  const auto plain = along_dim([](Value x) { return softmax(x); });
  const auto logarithmic = along_dim([](Value x) { return softmax(x, true); });
  return {
      {"softmax.int(self, dim, dtype=None)", plain},
      {"_softmax(self, dim, half_to_float)", plain},
      {"log_softmax.int(self, dim, dtype=None)", logarithmic},
      {"_log_softmax(self, dim, half_to_float)", logarithmic},
      {"_safe_softmax(self, dim, dtype=None)", along_dim(safe_softmax)},
      {"layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05, cudnn_enable=True)",
       layer_norm_layer},
      {"native_layer_norm(input, normalized_shape, weight, bias, eps)", layer_norm_layer},
      {"rms_norm _fused_rms_norm(input, normalized_shape, weight=None, eps=None)", rms_norm_layer},
      {"group_norm(input, num_groups, weight=None, bias=None, eps=1e-05, cudnn_enabled=True)",
       [](Call& c) { return normalize_groups(c, c.size("num_groups")); }},
      {"native_group_norm(input, weight, bias, N, C, HxW, group, eps)",
       [](Call& c) { return normalize_groups(c, c.size("group")); }},
      {"batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps, "
       "cudnn_enabled)",
       batch_norm},
      {"native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional(input, "
       "weight, "
       "bias, running_mean, running_var, training, momentum, eps)",
       batch_norm},
      {"_native_batch_norm_legit.no_stats(input, weight, bias, training, momentum, eps)",
       batch_norm},
      {"_native_batch_norm_legit_no_training _batch_norm_no_update(input, weight, bias, "
       "running_mean, running_var, momentum, eps)",
       batch_norm},
      {"_batch_norm_with_update _batch_norm_with_update_functional(input, weight, bias, "
       "running_mean, running_var, momentum, eps)",
       [](Call& c) { return normalize_by_own_statistics(c, true); }},
      {"instance_norm(input, weight, bias, running_mean, running_var, use_input_stats, momentum, "
       "eps, cudnn_enabled)",
       instance_norm},
  };
}

}  // namespace rushlight::aten
