// Evaluates an expression a tile at a time: each term runs as one vector loop over a few hundred
// elements, which stay in the first-level cache.
#pragma once

#include <array>
#include <span>

#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/elementwise/term_loops.h"
#include "runtime/cpu/step.h"

RUSHLIGHT_BEGIN_ISA

/// A rectangle of a plane.
struct Rectangle {
  int64_t row, column, rows, columns;
};

/// Takes an expression's values in place of an output.
class TileReader {
 public:
  /// `values` is a run, as term_loops.h has them, of the tile's rows. Tiles come in row-major
  /// order.
  virtual void read(const Rectangle& tile, const void* values) = 0;

 protected:
  ~TileReader() = default;
};

class Evaluator {
 public:
  Evaluator(const Op::Formula& formula, ScratchLayout& layout)
      : Evaluator(formula.terms, formula.sizes, layout) {}
  /// With `has_reader`, it is for the second `run`.
  Evaluator(ExpressionView terms, std::span<const int64_t> sizes, ScratchLayout& layout,
            bool has_reader = false);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

  /// The output may be the very same plane as an input. A division by zero is noted in `scratch`.
  void run(const Plane* inputs, const Plane& out, int64_t rows, int64_t columns,
           Scratch& scratch) const {
    if (!is_one_loop_ || !stream(inputs, out, rows, columns, scratch))
      evaluate(inputs, &out, nullptr, rows, columns, scratch);
  }
  void run(const Plane* inputs, TileReader& reader, int64_t rows, int64_t columns,
           Scratch& scratch) const {
    evaluate(inputs, nullptr, &reader, rows, columns, scratch);
  }

 private:
  // One pass over a tile. Terms that read no input are folded, and some pairs are one instruction.
  struct Instruction {
    TermLoop loop;  // For an input, its widening.
    Scalar immediate;
    Operation operation;
    uint8_t arity;
    std::array<uint8_t, 4> operands;
  };
  class Pass;

  void fuse(Instruction& instruction) const;
  void drop_unused(int result);
  void skip_widening();
  void choose_tiles();
  bool stream(const Plane* inputs, const Plane& out, int64_t rows, int64_t columns,
              Scratch& scratch) const;
  void evaluate(const Plane* inputs, const Plane* out, TileReader* reader, int64_t rows,
                int64_t columns, Scratch& scratch) const;

  union {  // Clearing all of these would be much of a small step's time.
    Instruction code_[kMaxTerms];
  };
  int count_ = 0;
  DType dtype_ = DType::kF32;
  TermLoop narrowing_ = nullptr;
  int64_t tile_size_ = kTileSize;
  bool is_one_loop_ = false;  // From the inputs to the output, for any count.
  ScratchLayout::Part<int64_t> registers_;
};

RUSHLIGHT_END_ISA
