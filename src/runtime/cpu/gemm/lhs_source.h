// Where the left rows of a product with a weight come from.
#pragma once

#include <cstdint>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

/// The left matrix. It has a row for each position of the output, in row-major order.
template <class T>
class LhsSource {
 public:
  int64_t segments = 1;  ///< A row is this many runs...
  int64_t length = 0;    ///< ...of this many elements.
  int64_t groups = 1;    ///< Group g's runs start `g * length` elements further on.

  /// How many elements `locate` needs in its buffer for this many rows.
  virtual int64_t buffer_size(int64_t /*rows*/) const { return 0; }

  /// Points `table[s * count + r]` at run s of row `first + r`.
  virtual void locate(int64_t first, int64_t count, const T** table, T* buffer) const = 0;

 protected:
  ~LhsSource() = default;
};

template <class T>
class TensorRows final : public LhsSource<T> {
 public:
  explicit TensorRows(const TensorView& x) : data_(x.as<T>()), rows_({&x}) {
    rows_.add_leading(x.rank - 1);
    this->length = x.sizes[x.rank - 1];
  }

  void locate(int64_t first, int64_t count, const T** table, T* /*buffer*/) const override {
    rows_.for_each(first, first + count, [&](const Offsets& at) { *table++ = data_ + at[0]; });
  }

 private:
  const T* data_;
  LoopNest rows_;
};

RUSHLIGHT_END_ISA
