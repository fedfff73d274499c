#include "runtime/cpu/elementwise/evaluator.h"

#include <algorithm>

#include "base/half.h"
#include "runtime/cpu/elementwise/term_loops.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/reference/scalar_ops.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// One cache line more, so that the registers do not all compete for the same cache sets.
constexpr int64_t kRegisterStride = kTileSize + 8;
// A transposed operand is read in squares, which use all of each cache line.
constexpr int64_t kTransposedWidth = 32;

// How a term's values differ within a plane. A term varies as much as its operands do.
enum class Variation : uint8_t { kNone, kWithinTile, kBetweenTiles };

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
    if (dtype == DType::kI8) return in<int8_t>(plane);
    return dtype == DType::kI64 ? in<int64_t>(plane) : nullptr;
  }
};

struct FromFloat16 {
  float operator()(uint16_t x) const { return f16_to_float(x); }
};
struct ToFloat16 {
  uint16_t operator()(float x) const { return float_to_f16(x); }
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
    int64_t i = 0;
    if constexpr (std::is_same_v<Convert, ToFloat16>) {
      for (; i + kLanes <= count; i += kLanes) store_f16(load(from + i), to + i);
    } else if constexpr (std::is_same_v<Convert, FromFloat16>) {
      for (; i + kLanes <= count; i += kLanes) store(load_f16(from + i), to + i);
    }
    for (; i < count; ++i) to[i] = convert(from[i]);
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
    case DType::kI8:
      return function(int8_t{}, [](int8_t x) { return x; }, [](int8_t x) { return x; });
    case DType::kI16: return integer(int16_t{});
    case DType::kI32: return integer(int32_t{});
    case DType::kI64: return integer(int64_t{});
    case DType::kBool:
      return function(
          uint8_t{}, [](uint8_t x) { return x != 0 ? 1.0F : 0.0F; },
          [](float x) { return static_cast<uint8_t>(x != 0); });
    case DType::kF16: return function(uint16_t{}, FromFloat16(), ToFloat16());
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
    if (plane.column_stride > 1 && tile.rows > tile.columns) {  // The longer loop goes inside.
      for (int64_t i = 0; i < tile.columns; ++i, from += plane.column_stride) {
        convert_row(from, plane.row_stride, to + i, tile.columns, tile.rows, widen);
      }
      return;
    }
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
  } else if (dtype == DType::kI8) {
    std::fill_n(static_cast<int8_t*>(run), count, static_cast<int8_t>(value.integer()));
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

// Writing a tile rounds it to the output's dtype, so a last cast between floats has nothing to do.
bool is_done_by_writing(const Term& term, ExpressionView terms) {
  return term.op == ScalarOp::kCast && is_float(term.dtype) &&
         is_float(terms[term.operands[0]].dtype);
}

void find_variations(ExpressionView terms, const Plane* inputs, bool are_rows_whole,
                     Variation* variations) {
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    Variation& variation = variations[i] = Variation::kNone;
    for (int n = 0; n < info_of(term.op).arity; ++n) {
      variation = std::max(variation, variations[term.operands[n]]);
    }
    if (term.op != ScalarOp::kInput) continue;
    const Plane& input = inputs[term.immediate.integer()];
    if (input.row_stride == 0 && input.column_stride == 0) continue;
    variation =
        input.row_stride == 0 && are_rows_whole ? Variation::kWithinTile : Variation::kBetweenTiles;
  }
}

}  // namespace

Evaluator::Evaluator(const Op::Formula& formula, ScratchLayout& layout)
    : terms_(storage_, formula.terms.size()),
      registers_(layout.add<int64_t>(terms_.size() * kRegisterStride)) {
  const ExpressionView terms = formula.terms;
  for (size_t i = 0; i < terms.size(); ++i) {
    const std::optional<Scalar> value = value_of(terms[i], storage_, formula.sizes);
    storage_[i] =
        value ? Term{.op = ScalarOp::kConstant, .dtype = terms[i].dtype, .immediate = *value}
              : terms[i];
  }
}

void Evaluator::run(const Plane* inputs, const Plane& out, int64_t rows, int64_t columns,
                    Scratch& scratch) const {
  const size_t last = terms_.size() - 1;
  const auto register_of = [&](size_t i) { return registers_.in(scratch) + i * kRegisterStride; };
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
  Variation variations[kMaxTerms];
  find_variations(terms_, inputs, width == columns, variations);

  const auto evaluate = [&](const Tile& tile) {
    void* const destination = tile.run_in(out, terms_[last].dtype);
    for (size_t i = 0; i <= last; ++i) {
      // No tile is larger than the first, so what does not change is left there for the others.
      const bool is_first = tile.row == 0 && tile.column == 0;
      if (!is_first && i != last && variations[i] != Variation::kBetweenTiles) continue;
      const Term& term = terms_[i];
      if (term.op == ScalarOp::kInput) {
        const Plane& input = inputs[term.immediate.integer()];
        values[i] = tile.run_in(input, term.dtype);
        if (values[i] != nullptr) continue;
        read_tile(input, term.dtype, tile, register_of(i));
        values[i] = register_of(i);
      } else if (i == last && is_done_by_writing(term, terms_)) {
        values[i] = values[term.operands[0]];
      } else if (info_of(term.op).arity > 0) {
        const auto [a, b, c] = term.operands;
        const Runs runs = {{values[a], values[b], values[c]},
                           i == last && destination != nullptr ? destination : register_of(i),
                           tile.rows * tile.columns,
                           std::max(variations[b], variations[c]) == Variation::kNone};
        if (!apply_term(term, terms_[a].dtype, runs)) return false;
        values[i] = runs.result;
      }
    }
    if (values[last] != destination) write_tile(values[last], terms_[last].dtype, tile, out);
    return true;
  };
  const int64_t height = kTileSize / width;
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      const Tile tile = {row, column, std::min(height, rows - row),
                         std::min(width, columns - column)};
      if (evaluate(tile)) continue;
      scratch.divided_by_zero = true;
      return;
    }
  }
}

RUSHLIGHT_END_ISA
