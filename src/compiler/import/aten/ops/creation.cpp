// Ops that make a tensor: from numbers, or as a copy or conversion of another.
#include "compiler/import/aten/ops/common.h"
#include "compiler/import/aten/sharing.h"

namespace rushlight::aten {
namespace {

// Uninitialised memory is zeros.
Value filled(const Call& call, const Operand& value) {
  return full(call.graph(), call.result_dtype(), shape_to_create(call), value);
}

Value zeros(Call& call) { return filled(call, 0); }
Value ones(Call& call) { return filled(call, 1); }
Value fill_value(Call& call) { return filled(call, call.tensor("fill_value")); }

bool is_integer(const Call& call, std::string_view name) {
  return !call.has(name) || !is_float(call.tensor(name).dtype());
}

Value arange(Call& call) {
  const DType dtype = call.result_dtype();
  const auto number = [&](std::string_view name, int fallback, DType as) {
    return full(call.graph(), as, {}, call.has(name) ? Operand(call.tensor(name)) : fallback);
  };
  if (is_integer(call, "start") && is_integer(call, "end") && is_integer(call, "step")) {
    const SymInt start = call.has("start") ? call.size("start") : 0;
    const SymInt step = call.has("step") ? call.size("step") : 1;
    const Value positions = iota(call.graph(), -floor_div(start - call.size("end"), step));
    const Value scaled = step == 1 ? positions : positions * step;
    return cast(start == 0 ? scaled : scaled + start, dtype);
  }
  // For int64 alone, PyTorch truncates the arguments before it counts.
  const DType counted_in = dtype == DType::kI64 ? dtype : DType::kF64;
  const auto bound = [&](std::string_view name, int fallback) {
    return cast(number(name, fallback, counted_in), DType::kF64);
  };
  const Value count =
      apply(ScalarOp::kCeil, {(bound("end", 0) - bound("start", 0)) / bound("step", 1)});
  const Value positions = iota(call.graph(), call.scope().read_integer(cast(count, DType::kI64)));
  const DType summed_in = is_float(dtype) ? DType::kF64 : DType::kI64;
  return cast(
      cast(positions, summed_in) * number("step", 1, summed_in) + number("start", 0, summed_in),
      dtype);
}

// The ends are first converted to the result's dtype.
Value spaced(const Call& call) {
  const auto end_named = [&](std::string_view name) {
    return cast(reshape(call.tensor(name, call.result_dtype()), {}), DType::kF64);
  };
  return evenly_spaced(end_named("start"), end_named("end"), call.size("steps"));
}

Value logspace(Call& call) {
  const Value exponents = spaced(call);
  return cast(apply(ScalarOp::kPow, {call.tensor("base", DType::kF64), exponents}),
              call.result_dtype());
}

Value eye(Call& call) {
  const Value columns = iota(call.graph(), call.size(call.has("m") ? "m" : "n"));
  return cast(eq(unsqueeze(iota(call.graph(), call.size("n")), 1), columns), call.result_dtype());
}

// `to` and `contiguous` return their argument itself if it needs no change.
Outputs convert_or_alias(Call& call) {
  const Value x = call.self();
  const bool was_complex = call.self_item().imaginary != nullptr;
  if (call.result_meta().dtype != ScalarType{x.dtype(), was_complex} ||
      (call.has("copy") && call.flag("copy"))) {
    return cast(x, call.result_dtype());
  }
  if (call.has("memory_format")) {
    require_example_aliasing(call, [&](const Strided& layout) {
      return layout.permute(call.eager_result_layout().order()).is_row_major();
    });
  }
  return view_if(call.eager_layout("self").is_same_as(call.eager_result_layout()), call,
                 same_tensor());
}

Value converted_copy(Call& call) { return cast(call.self(), call.result_dtype()); }

Value copy(Call& call) {
  Value source = call.tensor("src", call.self().dtype());
  while (source.rank() > call.self().rank()) source = squeeze(source, 0);
  return expand(source, call.self().shape());
}

}  // namespace

Shape shape_to_create(const Call& call) {
  return call.has("size") ? call.sizes("size") : call.self().shape();
}

// Each is counted from the nearer end, so both ends are exact.
Value evenly_spaced(Value first, Value last, const SymInt& count) {
  const Value step = cast((last - first) / max(count - 1, 1), DType::kF64);
  const Value i = cast(iota(first.graph(), count), DType::kF64);
  return where(lt(i, max(floor_div(count, 2), 1)), cast(first, DType::kF64) + step * i,
               cast(last, DType::kF64) - step * (count - 1 - i));
}

OpRows creation_ops() {
  constexpr OnComplex kEachPart = OnComplex::kEachPart;
  return {
      {"zeros(size, " TENSOR_OPTIONS ")", zeros, kEachPart},
      {"ones(size, " TENSOR_OPTIONS ")", ones},
      {"full(size, fill_value, " TENSOR_OPTIONS ")", fill_value, kEachPart},
      {"empty.memory_format(size, " LIKE_OPTIONS ")", zeros, kEachPart},
      {"empty_strided(size, stride, " TENSOR_OPTIONS ")", zeros, kEachPart},
      {"empty_permuted(size, physical_layout, " TENSOR_OPTIONS ")", zeros, kEachPart},
      {"zeros_like empty_like(self, " LIKE_OPTIONS ")", zeros, kEachPart},
      {"ones_like(self, " LIKE_OPTIONS ")", ones},
      {"full_like(self, fill_value, " LIKE_OPTIONS ")", fill_value, kEachPart},
      {"new_zeros new_empty(self, size, " TENSOR_OPTIONS ")", zeros, kEachPart},
      {"new_empty_strided(self, size, stride, " TENSOR_OPTIONS ")", zeros, kEachPart},
      {"new_ones(self, size, " TENSOR_OPTIONS ")", ones},
      {"new_full(self, size, fill_value, " TENSOR_OPTIONS ")", fill_value, kEachPart},
      {"scalar_tensor(s, " TENSOR_OPTIONS ")", converted_copy, kEachPart},
      {"zero(self)", zeros, kEachPart},
      {"fill.Scalar fill.Tensor(self, value)", [](Call& c) { return filled(c, c.tensor("value")); },
       kEachPart},
      {"arange(end, " TENSOR_OPTIONS ")", arange},
      {"arange.start(start, end, " TENSOR_OPTIONS ")", arange},
      {"arange.start_step(start, end, step=1, " TENSOR_OPTIONS ")", arange},
      {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor(start, end, "
       "steps, " TENSOR_OPTIONS ")",
       [](Call& c) { return cast(spaced(c), c.result_dtype()); }},
      {"logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor(start, end, "
       "steps, base=10.0, " TENSOR_OPTIONS ")",
       logspace},
      {"eye(n, " TENSOR_OPTIONS ")", eye},
      {"eye.m(n, m, " TENSOR_OPTIONS ")", eye},

      {"clone(self, memory_format=None)", converted_copy, kEachPart},
      {"copy(self, src, non_blocking=False)", copy, kEachPart},
      {"_to_copy(self, " TENSOR_OPTIONS ", non_blocking=False, memory_format=None)", converted_copy,
       kEachPart},
      {"contiguous(self, memory_format=0)", convert_or_alias, kEachPart},
      {"type_as(self, other)", convert_or_alias, kEachPart},
      {"to.dtype(self, dtype, non_blocking=False, copy=False, memory_format=None)",
       convert_or_alias, kEachPart},
      {"to.other(self, other, non_blocking=False, copy=False, memory_format=None)",
       convert_or_alias, kEachPart},
      {"to.device(self, device, dtype, non_blocking=False, copy=False, memory_format=None)",
       convert_or_alias, kEachPart},
      {"to.dtype_layout(self, " TENSOR_OPTIONS
       ", non_blocking=False, copy=False, memory_format=None)",
       convert_or_alias, kEachPart},
  };
}

}  // namespace rushlight::aten
