#include "runtime/cpu/simd/evaluator.h"

#include <algorithm>

#include "base/half.h"
#include "runtime/cpu/simd/term_loops.h"
#include "runtime/cpu/simd/vector.h"
#include "runtime/reference/scalar_ops.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Long enough to hide the choice of each term's loop, and short enough for a dozen to stay cached.
constexpr int64_t kTileSize = 512;
// One cache line more, so that the registers do not all compete for the same cache sets.
constexpr int64_t kRegisterPitch = kTileSize + 8;
// A transposed operand is read in squares, which use all of each cache line.
constexpr int64_t kTransposedWidth = 32;

struct Tile {
  int64_t row, column, rows, columns;

  template <class T>
  T* in(const Plane& plane) const {
    return static_cast<T*>(plane.data) + row * plane.row_stride + column * plane.column_stride;
  }
  // The tile where it lies, if it is a register's run already.
  void* run_in(const Plane& plane, DType dtype) const {
    if (plane.column_stride != 1 || (rows > 1 && plane.row_stride != columns)) return nullptr;
    if (dtype == DType::kF32) return in<float>(plane);
    return dtype == DType::kI64 ? in<int64_t>(plane) : nullptr;
  }
};

template <class From, class To, class Convert>
RUSHLIGHT_INLINE void convert_row(const From* from, int64_t from_stride, To* to, int64_t to_stride,
                                  int64_t count, Convert convert) {
  if (from_stride != 1 || to_stride != 1) {
    for (int64_t i = 0; i < count; ++i) to[i * to_stride] = convert(from[i * from_stride]);
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, float>) {
    for_each_vector(count,
                    [&](int64_t i, auto lanes) { lanes.write(lanes.read(from + i), to + i); });
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = convert(from[i]);
  }
}

// Calls `function(element, widen, narrow)`: the conversions to and from what a register holds.
template <class Function>
void with_conversions(DType dtype, const Function& function) {
  const auto integer = [&]<class T>(T) {
    function(T{}, [](T x) { return int64_t{x}; }, [](int64_t x) { return static_cast<T>(x); });
  };
  switch (dtype) {
    case DType::kU8: return integer(uint8_t{});
    case DType::kI8: return integer(int8_t{});
    case DType::kI16: return integer(int16_t{});
    case DType::kI32: return integer(int32_t{});
    case DType::kI64: return integer(int64_t{});
    case DType::kBool:
      return function(
          uint8_t{}, [](uint8_t x) { return x != 0 ? 1.0F : 0.0F; },
          [](float x) { return static_cast<uint8_t>(x != 0); });
    case DType::kF16:
      return function(
          uint16_t{}, [](uint16_t x) { return f16_to_float(x); },
          [](float x) { return float_to_f16(x); });
    case DType::kBF16:
      return function(
          uint16_t{}, [](uint16_t x) { return bf16_to_float(x); },
          [](float x) { return float_to_bf16(x); });
    default: return function(0.0F, [](float x) { return x; }, [](float x) { return x; });
  }
}

void read_tile(const Plane plane, DType dtype, const Tile tile, void* run) {
  with_conversions(dtype, [=]<class Element>(Element, auto widen, auto) {
    const Element* from = tile.in<Element>(plane);
    auto* to = static_cast<decltype(widen(*from))*>(run);
    for (int64_t row = 0; row < tile.rows; ++row, from += plane.row_stride, to += tile.columns) {
      if (plane.column_stride == 0) {
        const auto value = widen(*from);
        for (int64_t i = 0; i < tile.columns; ++i) to[i] = value;
      } else {
        convert_row(from, plane.column_stride, to, 1, tile.columns, widen);
      }
    }
  });
}

void write_tile(const void* run, DType dtype, const Tile tile, const Plane plane) {
  with_conversions(dtype, [=]<class Element>(Element, auto widen, auto narrow) {
    Element* to = tile.in<Element>(plane);
    const auto* from = static_cast<const decltype(widen(*to))*>(run);
    for (int64_t row = 0; row < tile.rows; ++row, to += plane.row_stride, from += tile.columns) {
      convert_row(from, 1, to, plane.column_stride, tile.columns, narrow);
    }
  });
}

void fill(void* run, int64_t count, DType dtype, Scalar value) {
  if (is_held_as_float(dtype)) {
    const auto real = static_cast<float>(is_float(dtype) ? value.real() : value.integer());
    for (int64_t i = 0; i < count; ++i) static_cast<float*>(run)[i] = real;
  } else {
    for (int64_t i = 0; i < count; ++i) static_cast<int64_t*>(run)[i] = value.integer();
  }
}

// The term's value, if its operands among `earlier` are constants.
std::optional<Scalar> value_of(Term term, const Term* earlier, std::span<const int64_t> sizes) {
  if (term.op == ScalarOp::kInput || term.op == ScalarOp::kConstant) return std::nullopt;
  std::array<Term, 4> alone;
  const int arity = info_of(term.op).arity;
  for (int i = 0; i < arity; ++i) {
    alone[i] = earlier[term.operands[i]];
    if (alone[i].op != ScalarOp::kConstant) return std::nullopt;
    term.operands[i] = static_cast<uint8_t>(i);
  }
  alone[arity] = term;
  return reference::evaluate(std::span(alone).first(arity + 1), {}, sizes);
}

}  // namespace

Evaluator::Evaluator(ExpressionView terms, std::span<const int64_t> sizes, ScratchLayout& layout)
    : terms_(storage_.data(), terms.size()),
      registers_(layout.add<int64_t>(terms.size() * kRegisterPitch)) {
  for (size_t i = 0; i < terms.size(); ++i) {
    const std::optional<Scalar> value = value_of(terms[i], storage_.data(), sizes);
    storage_[i] =
        value ? Term{.op = ScalarOp::kConstant, .dtype = terms[i].dtype, .immediate = *value}
              : terms[i];
  }
}

void Evaluator::run(const Plane* inputs, const Plane& out, int64_t rows, int64_t columns,
                    std::byte* scratch) const {
  const size_t last = terms_.size() - 1;
  const auto register_of = [&](size_t i) { return registers_.in(scratch) + i * kRegisterPitch; };
  const void* values[kMaxTerms];
  int64_t width = std::min(columns, kTileSize);
  for (size_t i = 0; i <= last; ++i) {
    const Term& term = terms_[i];
    const int64_t slot = term.immediate.integer();
    values[i] = register_of(i);
    if (term.op == ScalarOp::kInput) {
      const bool is_transposed = inputs[slot].row_stride == 1 && inputs[slot].column_stride > 1;
      if (is_transposed && rows > 1) width = std::min(width, kTransposedWidth);
    } else if (info_of(term.op).arity == 0) {
      fill(register_of(i), std::min(rows * columns, kTileSize), term.dtype, term.immediate);
    }
  }

  const auto evaluate = [&](const Tile& tile) {
    void* const destination = tile.run_in(out, terms_[last].dtype);
    for (size_t i = 0; i <= last; ++i) {
      const Term& term = terms_[i];
      if (term.op == ScalarOp::kInput) {
        const Plane& input = inputs[term.immediate.integer()];
        values[i] = tile.run_in(input, term.dtype);
        if (values[i] != nullptr) continue;
        read_tile(input, term.dtype, tile, register_of(i));
        values[i] = register_of(i);
      } else if (info_of(term.op).arity > 0) {
        const auto [a, b, c] = term.operands;
        const Runs runs = {{values[a], values[b], values[c]},
                           i == last && destination != nullptr ? destination : register_of(i),
                           tile.rows * tile.columns};
        if (!apply_term(term, terms_[a].dtype, runs)) {
          divided_by_zero_ = true;
          return;
        }
        values[i] = runs.result;
      }
    }
    if (values[last] != destination) write_tile(values[last], terms_[last].dtype, tile, out);
  };
  const int64_t height = kTileSize / width;
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      evaluate({row, column, std::min(height, rows - row), std::min(width, columns - column)});
    }
  }
}

Status Evaluator::status() const {
  return divided_by_zero_ ? reference::division_by_zero() : Status();
}

RUSHLIGHT_END_ISA
