#include "runtime/cpu/elementwise/evaluator.h"

#include <algorithm>
#include <cstring>

#include "runtime/cpu/elements.h"
#include "runtime/cpu/elementwise/conversions.h"
#include "runtime/cpu/elementwise/rounded_functions.h"
#include "runtime/cpu/simd/typed_vectors.h"
#include "runtime/reference/scalar_ops.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// One cache line more, so that the registers do not all compete for the same cache sets. A fill
// may overrun into it.
constexpr int64_t kRegisterStride = kTileSize + 8;
// So few leave room in the cache for tiles that fill their registers with elements of four bytes.
constexpr int kFewInstructions = 5;
// From this length on, a call for each row costs less than copying several into one run.
constexpr int64_t kLongRow = 256;
// A transposed operand is read in squares, which use all of each cache line.
constexpr int64_t kTransposedWidth = 32;

bool is_a_run(const Plane& tile, int64_t rows, int64_t columns) {
  return (columns == 1 || tile.column_stride == 1) && (rows == 1 || tile.row_stride == columns);
}

// Fills whole vectors of a register.
template <class Word>
RUSHLIGHT_INLINE void repeat(Word word, Word* run, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanesOf<Word>) store_vector(splat_vector(word), run + i);
}

// Into a register.
void gather_tile(const Plane& from, void* run, DType dtype, int64_t rows, int64_t columns) {
  if (from.column_stride != 0) return copy_plane(from, {run, columns, 1}, dtype, rows, columns);
  with_word(dtype, [&]<class Word>(Word word) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(&word, static_cast<Word*>(from.data) + row * from.row_stride, sizeof word);
      repeat(word, static_cast<Word*>(run) + row * columns, columns);
    }
  });
}

void fill(void* run, int64_t count, DType dtype, Scalar value) {
  const DType held = held_as(dtype);
  alignas(double) std::byte element[sizeof(double)];
  TensorView scalar;
  scalar.data = element;
  scalar.dtype = held;
  store(scalar, 0, dtype == DType::kBool ? convert(value, dtype, held) : value);
  gather_tile({element, 0, 0}, run, held, 1, count);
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

Evaluator::Evaluator(ExpressionView terms, std::span<const int64_t> sizes, ScratchLayout& layout,
                     bool has_reader) {
  if (terms.empty()) return;
  union Folded {
    Folded() {}  // NOLINT(modernize-use-equals-default): that would clear them.
    Term terms[kMaxTerms];
  } folded;
  uint8_t places[kMaxTerms];  // The instruction that gives each term's run.
  for (size_t i = 0; i < terms.size(); ++i) {
    const std::optional<Scalar> value = value_of(terms[i], folded.terms, sizes);
    const Term& term = folded.terms[i] =
        value ? Term{.op = ScalarOp::kConstant, .dtype = terms[i].dtype, .immediate = *value}
              : terms[i];
    const DType operand_type = terms[term.operands[0]].dtype;
    const bool is_written = i + 1 == terms.size() && !has_reader;
    if (term.op == ScalarOp::kCast &&
        (is_written ? is_done_by_narrowing : keeps_run)(operand_type, term.dtype)) {
      places[i] = places[term.operands[0]];
      continue;
    }
    places[i] = static_cast<uint8_t>(count_);
    Instruction& instruction = code_[count_++] = {nullptr,
                                                  term.immediate,
                                                  {term.op, term.dtype, operand_type},
                                                  static_cast<uint8_t>(info_of(term.op).arity),
                                                  {}};
    for (int n = 0; n < instruction.arity; ++n) instruction.operands[n] = places[term.operands[n]];
    if (term.op == ScalarOp::kInput) instruction.loop = widening_of(term.dtype);
    if (instruction.arity > 0)
      instruction.loop = (is_written ? loop_before_narrowing : loop_for)(instruction.operation);
    if (term.dtype == DType::kF32) fuse(instruction);
  }
  drop_unused(places[terms.size() - 1]);
  dtype_ = terms.back().dtype;
  narrowing_ = narrowing_of(dtype_);
  if (!has_reader) skip_widening();
  choose_tiles();
  // One more holds a tile's elements before they are widened, or after they are narrowed.
  registers_ = layout.add<int64_t>((count_ + 1) * kRegisterStride);
}

// Where an operand is needed by others too, it costs no more to compute it again than to load it.
void Evaluator::fuse(Instruction& instruction) const {
  const auto [a, b, c, d] = instruction.operands;
  const auto is = [&](int place, ScalarOp op) {
    const Operation& operation = code_[place].operation;
    return operation.op == op && operation.operand_type == DType::kF32;
  };
  const auto become = [&](TermLoop loop, uint8_t arity, std::array<uint8_t, 4> operands) {
    instruction.loop = loop;
    instruction.arity = arity;
    instruction.operands = operands;
  };
  if (instruction.operation.op == ScalarOp::kCast && code_[a].operation.op == ScalarOp::kInput &&
      code_[a].operation.dtype == DType::kU8) {
    instruction = code_[a];
    instruction.loop = widening_of_bytes_to_floats();
  } else if (instruction.operation.op == ScalarOp::kAdd &&
             (is(a, ScalarOp::kMul) || is(b, ScalarOp::kMul))) {
    const uint8_t product = is(b, ScalarOp::kMul) ? b : a;
    const auto& factors = code_[product].operands;
    become(multiply_and_add, 3, {factors[0], factors[1], product == a ? b : a});
  } else if (instruction.operation.op == ScalarOp::kPow && powers_of_two() != nullptr &&
             code_[a].operation.op == ScalarOp::kConstant &&
             code_[a].immediate == Scalar::of_real(2)) {
    become(powers_of_two(), 1, {b});
  } else if (instruction.operation.op == ScalarOp::kWhere && is(a, ScalarOp::kLt)) {
    const auto& sides = code_[a].operands;
    const Instruction& left = code_[sides[0]];
    const bool is_leaky = left.operation.op == ScalarOp::kConstant && left.immediate == Scalar() &&
                          sides[1] == b && is(c, ScalarOp::kMul) && code_[c].operands[0] == b;
    is_leaky ? become(scale_unless_positive, 2, {b, code_[c].operands[1]})
             : become(select_if_less, 4, {sides[0], sides[1], b, c});
  }
}

void Evaluator::drop_unused(int result) {
  uint64_t used = uint64_t{1} << result;
  for (int i = result; i > 0; --i) {
    for (int n = 0; n < code_[i].arity; ++n) used |= (used >> i & 1) << code_[i].operands[n];
  }
  uint8_t places[kMaxTerms];
  count_ = 0;
  for (int i = 0; i <= result; ++i) {
    if ((used >> i & 1) == 0) continue;
    places[i] = static_cast<uint8_t>(count_);
    Instruction& kept = code_[count_++] = code_[i];
    for (int n = 0; n < kept.arity; ++n) kept.operands[n] = places[kept.operands[n]];
  }
}

// Alone, an op on half-width inputs would spend most of its time in conversions.
void Evaluator::skip_widening() {
  Instruction& last = code_[count_ - 1];
  const std::span inputs(code_, count_ - 1);
  const TermLoop loop = half_loop(last.operation.op, dtype_);
  const auto is_half = [this](const Instruction& input) {
    return input.loop == widening_of(dtype_);
  };
  if (loop == nullptr || last.arity != 2 || !std::ranges::all_of(inputs, is_half)) return;
  for (Instruction& input : inputs) input.loop = nullptr;
  last.loop = loop;
  narrowing_ = nullptr;
}

void Evaluator::choose_tiles() {
  int loops = narrowing_ != nullptr ? 1 : 0;
  bool has_long_words = false;
  for (const auto& [loop, immediate, operation, arity, operands] : std::span(code_, count_)) {
    if (!takes_any_count(loop)) return;
    loops += loop != nullptr ? 1 : 0;
    has_long_words |= size_of(operation.dtype) == sizeof(int64_t);
  }
  is_one_loop_ = loops == 1;
  if (count_ <= kFewInstructions && !has_long_words) tile_size_ = 2 * kTileSize;
}

// Takes whole rows, since the memory would fall idle between tiles. Returns false, having done
// nothing, if an operand needs a register.
bool Evaluator::stream(const Plane* inputs, const Plane& out, int64_t rows, int64_t columns,
                       Scratch& scratch) const {
  if (columns < kLongRow || out.column_stride != 1) return false;
  const Instruction& last = code_[count_ - 1];
  const int count = std::max<int>(last.arity, 1);
  const bool takes_scalars =
      last.arity == 2 && last.operation.dtype == DType::kF32 && dtype_ == DType::kF32;
  Runs runs = {.count = columns, .operation = last.operation};
  float constants[4];
  const std::byte* starts[4];
  int64_t row_bytes[4];
  for (int n = 0; n < count; ++n) {
    const Instruction& leaf = last.arity > 0 ? code_[last.operands[n]] : last;
    const bool is_input = leaf.operation.op == ScalarOp::kInput;
    const Plane plane = is_input ? inputs[leaf.immediate.integer()] : Plane{&constants[n], 0, 0};
    if (plane.column_stride != 1 && (plane.column_stride != 0 || !takes_scalars)) return false;
    if (!is_input) constants[n] = static_cast<float>(leaf.immediate.real());
    runs.uniform |= plane.column_stride == 0 ? 1 << n : 0;
    starts[n] = static_cast<const std::byte*>(plane.data);
    row_bytes[n] = plane.row_stride * size_of(leaf.operation.dtype);
  }
  const TermLoop loop = last.loop != nullptr ? last.loop : narrowing_;
  alignas(kAlignment) float scalars[2][kLanes];
  for (int64_t row = 0; row < rows; ++row) {
    for (int n = 0; n < count; ++n) {
      runs.operands[n] = starts[n] + row * row_bytes[n];
      if ((runs.uniform >> n & 1) == 0) continue;
      store(splat(*static_cast<const float*>(runs.operands[n])), scalars[n]);
      runs.operands[n] = scalars[n];
    }
    runs.result = static_cast<std::byte*>(out.data) + row * out.row_stride * size_of(dtype_);
    scratch.divided_by_zero |= !loop(runs);
  }
  return true;
}

// The evaluation of one plane.
class Evaluator::Pass {
 public:
  Pass(const Evaluator& evaluator, const Plane* inputs, const Plane* out, int64_t rows,
       int64_t columns, Scratch& scratch)
      : code_(evaluator.code_, evaluator.count_),
        inputs_(inputs),
        registers_(evaluator.registers_.in(scratch)),
        tile_size_(evaluator.tile_size_),
        width_(std::min(columns, tile_size_)) {
    bool has_gaps = out != nullptr && out->column_stride == 1 && out->row_stride != columns;
    for (const Instruction& instruction : code_) {
      if (instruction.operation.op != ScalarOp::kInput) continue;
      const Plane& input = inputs[instruction.immediate.integer()];
      if (input.row_stride == 1 && input.column_stride > 1)
        width_ = std::min(width_, std::max(kTransposedWidth, tile_size_ / rows & -kLanes));
      has_gaps |= input.column_stride == 1 && input.row_stride != columns && input.row_stride != 0;
      if (columns > tile_size_) watch(input, instruction.operation.dtype);
    }
    if (out != nullptr && columns > tile_size_) watch(*out, evaluator.dtype_);
    height_ = has_gaps && width_ >= kLongRow ? 1 : tile_size_ / width_;
    for (size_t i = 0; i < code_.size(); ++i) {
      const Instruction& instruction = code_[i];
      values_[i] = register_of(i);
      variations_[i] = Variation::kNone;
      uniform_[i] = 0;
      for (int n = 0; n < instruction.arity; ++n) {
        const Variation variation = variations_[instruction.operands[n]];
        variations_[i] = std::max(variations_[i], variation);
        uniform_[i] |= variation == Variation::kNone ? 1 << n : 0;
      }
      if (instruction.operation.op == ScalarOp::kInput) {
        variations_[i] = variation_of(inputs[instruction.immediate.integer()], columns);
      } else if (instruction.arity == 0) {
        fill(register_of(i), std::min(rows * columns, tile_size_), instruction.operation.dtype,
             instruction.immediate);
      }
    }
  }

  int64_t width() const { return width_; }
  int64_t height() const { return height_; }
  void* spare() const { return register_of(code_.size()); }

  // The tile's run, which is at `destination` if that is given and saves a copy. Null on a division
  // by zero.
  const void* evaluate(const Rectangle& tile, void* destination) {
    // No tile is larger than the first, so what does not change is left there for the others.
    const Variation changed = tile.column > 0 ? Variation::kBetweenTiles
                              : tile.row > 0  ? Variation::kBetweenRowsOfTiles
                                              : Variation::kNone;
    for (int i = 0; i < next_.count; ++i) {
      const int64_t offset = tile.row * watched_[i]->row_stride + tile.column + tile.columns;
      next_.starts[i] = reinterpret_cast<uintptr_t>(watched_[i]->data) + offset * sizeof(float);
    }
    const size_t last = code_.size() - 1;
    for (size_t i = 0; i <= last; ++i) {
      if (variations_[i] < changed && i != last) continue;
      const Instruction& instruction = code_[i];
      void* const result = i == last && destination != nullptr ? destination : register_of(i);
      if (instruction.arity > 0) {
        const auto [a, b, c, d] = instruction.operands;
        const Runs runs = {{values_[a], values_[b], values_[c], values_[d]},
                           result,
                           tile.rows * tile.columns,
                           instruction.operation,
                           uniform_[i],
                           &next_};
        if (!instruction.loop(runs)) return nullptr;
        values_[i] = result;
      } else if (instruction.operation.op == ScalarOp::kInput) {
        values_[i] = read(instruction, tile, instruction.loop != nullptr ? result : register_of(i));
      }
    }
    return values_[last];
  }

  static Plane corner(const Plane& plane, DType dtype, const Rectangle& tile) {
    const int64_t offset = tile.row * plane.row_stride + tile.column * plane.column_stride;
    return {static_cast<std::byte*>(plane.data) + offset * size_of(dtype), plane.row_stride,
            plane.column_stride};
  }

 private:
  // How a term's values differ within a plane. A term varies as much as its operands do.
  enum class Variation : uint8_t { kNone, kWithinTile, kBetweenRowsOfTiles, kBetweenTiles };

  void* register_of(size_t i) const { return registers_ + i * kRegisterStride; }

  [[gnu::noinline]] void watch(const Plane& plane, DType dtype) {
    if (dtype == DType::kF32 && plane.column_stride == 1 && next_.count < NextTile::kMaxCount)
      watched_[next_.count++] = &plane;
  }

  Variation variation_of(const Plane& input, int64_t columns) const {
    if (input.row_stride == 0 && input.column_stride == 0) return Variation::kNone;
    if (input.row_stride == 0 && width_ == columns) return Variation::kWithinTile;
    return input.column_stride == 0 && width_ == tile_size_ ? Variation::kBetweenRowsOfTiles
                                                            : Variation::kBetweenTiles;
  }

  const void* read(const Instruction& input, const Rectangle& tile, void* run) const {
    const DType dtype = input.operation.dtype;
    const Plane from = corner(inputs_[input.immediate.integer()], dtype, tile);
    void* elements = from.data;
    if (!is_a_run(from, tile.rows, tile.columns)) {
      elements = input.loop != nullptr ? spare() : run;
      gather_tile(from, elements, dtype, tile.rows, tile.columns);
    }
    if (input.loop == nullptr) return elements;
    input.loop({{elements}, run, tile.rows * tile.columns});
    return run;
  }

  std::span<const Instruction> code_;
  const Plane* inputs_;
  int64_t* registers_;
  int64_t tile_size_;
  int64_t width_, height_;
  NextTile next_;
  const Plane* watched_[NextTile::kMaxCount];
  const void* values_[kMaxTerms];
  Variation variations_[kMaxTerms];
  uint8_t uniform_[kMaxTerms];
};

void Evaluator::evaluate(const Plane* inputs, const Plane* out, TileReader* reader, int64_t rows,
                         int64_t columns, Scratch& scratch) const {
  Pass pass(*this, inputs, out, rows, columns, scratch);
  const auto write = [&](const Rectangle& tile) {
    const Plane to = Pass::corner(*out, dtype_, tile);
    void* const run = is_a_run(to, tile.rows, tile.columns) ? to.data : nullptr;
    const void* values = pass.evaluate(tile, narrowing_ == nullptr ? run : nullptr);
    if (values == nullptr) return false;
    if (narrowing_ != nullptr) {
      void* const elements = run != nullptr ? run : pass.spare();
      narrowing_({{values}, elements, tile.rows * tile.columns});
      values = elements;
    }
    if (values == run) return true;
    copy_plane({const_cast<void*>(values), tile.columns, 1}, to, dtype_, tile.rows, tile.columns);
    return true;
  };
  const auto hand_over = [&](const Rectangle& tile) {
    const void* values = pass.evaluate(tile, nullptr);
    if (values != nullptr) reader->read(tile, values);
    return values != nullptr;
  };
  const int64_t width = pass.width();
  const int64_t height = pass.height();
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      const Rectangle tile = {row, column, std::min(height, rows - row),
                              std::min(width, columns - column)};
      if (out != nullptr ? write(tile) : hand_over(tile)) continue;
      scratch.divided_by_zero = true;
      return;
    }
  }
}

RUSHLIGHT_END_ISA
