#include "runtime/cpu/elementwise/conversions.h"

#include <cstring>

#include "base/half.h"
#include "runtime/cpu/elementwise/run_loops.h"
#include "runtime/cpu/simd/integers.h"
#include "rushlight/platform.h"

RUSHLIGHT_BEGIN_ISA
namespace {

template <class From, class To>
TermLoop plain_cast() {
  return loop_of<From, To>([](From x) { return x; });
}

bool widen_float16(const Runs& runs) {
  const int64_t whole = runs.count & -kLanes;
  const auto* from = static_cast<const uint16_t*>(runs.operands[0]);
  auto* to = static_cast<float*>(runs.result);
  for (int64_t i = 0; i < whole; i += kLanes) store(load_f16(from + i), to + i);
  return whole == runs.count || finish_runs(widen_float16, runs, whole, kLanes, {{2}, 4});
}

bool narrow_float16(const Runs& runs) {
  const int64_t whole = runs.count & -kLanes;
  const auto* from = static_cast<const float*>(runs.operands[0]);
  auto* to = static_cast<uint16_t*>(runs.result);
  for (int64_t i = 0; i < whole; i += kLanes) store_f16(load(from + i), to + i);
  return whole == runs.count || finish_runs(narrow_float16, runs, whole, kLanes, {{4}, 2});
}

bool copy_run(const Runs& runs) {
  std::memmove(runs.result, runs.operands[0], runs.count * size_of(held_as(runs.operation.dtype)));
  return true;
}

template <class From, class To>
TermLoop conversion_between() {
  if constexpr (std::is_same_v<From, To>) {
    return copy_run;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return loop_of<From, To>([](From x) {  // As `convert` has it.
      return static_cast<int64_t>(std::abs(x) < 0x1p63F ? x : -0x1p63F);
    });
  } else {
    return plain_cast<From, To>();
  }
}

template <class From>
TermLoop conversion_to(DType to) {
  if (to == DType::kBool) return loop_of<From, float>([](From x) { return x != 0 ? 1.0F : 0.0F; });
  switch (held_as(to)) {
    case DType::kF32: return conversion_between<From, float>();
    case DType::kF64: return conversion_between<From, double>();
    case DType::kI64: return conversion_between<From, int64_t>();
    default: return conversion_between<From, int32_t>();
  }
}

}  // namespace

bool finish_runs(TermLoop loop, const Runs& runs, int64_t done, int64_t step, ElementSizes sizes) {
  // A step is a vector of the narrowest type, and the widest is up to four times as wide.
  alignas(kAlignment) std::byte copies[4][4 * kVectorBytes];
  const int64_t rest = runs.count - done;
  Runs padded = {{copies[0], copies[1], copies[2]}, copies[3], step, runs.operation};
  for (int n = 0; n < 3 && sizes.operands[n] != 0; ++n) {
    // In any type, this is neither zero nor subnormal.
    std::memset(copies[n], 1, sizeof copies[n]);
    std::memcpy(copies[n],
                static_cast<const std::byte*>(runs.operands[n]) + done * sizes.operands[n],
                rest * sizes.operands[n]);
  }
  loop(padded);
  std::memcpy(static_cast<std::byte*>(runs.result) + done * sizes.result, copies[3],
              rest * sizes.result);
  return true;
}

TermLoop widening_of(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return loop_of<uint8_t, float>([](uint8_t x) { return std::min<int32_t>(x, 1); });
    case DType::kU8: return plain_cast<uint8_t, int32_t>();
    case DType::kI16: return plain_cast<int16_t, int32_t>();
    case DType::kF16: return widen_float16;
    case DType::kBF16: return loop_of<uint16_t, float>([](uint16_t x) { return bf16_to_float(x); });
    default: return nullptr;
  }
}

TermLoop widening_of_bytes_to_floats() { return plain_cast<uint8_t, float>(); }

TermLoop narrowing_of(DType dtype) {
  switch (dtype) {
    case DType::kBool: return loop_of<float, uint8_t>([](float x) { return x != 0; });
    case DType::kU8: return plain_cast<int32_t, uint8_t>();
    case DType::kI16: return plain_cast<int32_t, int16_t>();
    case DType::kF16: return narrow_float16;
    case DType::kBF16: return loop_of<float, uint16_t>([](float x) { return float_to_bf16(x); });
    default: return nullptr;
  }
}

bool keeps_run(DType from, DType to) { return from == to || held_as(from) == to; }

bool is_done_by_narrowing(DType from, DType to) { return held_as(from) == held_as(to); }

TermLoop conversion(DType from, DType to) {
  switch (held_as(from)) {
    case DType::kF32: return conversion_to<float>(to);
    case DType::kF64: return conversion_to<double>(to);
    case DType::kI64: return conversion_to<int64_t>(to);
    default: return conversion_to<int32_t>(to);
  }
}

RUSHLIGHT_END_ISA
