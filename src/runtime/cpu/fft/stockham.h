// Stockham's self-sorting FFT of several interleaved rows.
//
// Each butterfly works on a run of adjacent numbers, one from each row. The runs grow with every
// pass, which fills the vectors even for a single row. A shorter run is still read and written as a
// whole vector, in ascending order, so each array must have a vector to spare.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/cpu/simd/typed_vectors.h"

RUSHLIGHT_BEGIN_ISA

/// Beyond this, a butterfly's square cost exceeds that of Bluestein's two longer transforms.
inline constexpr int64_t kMaxRadix = 31;

template <class T>
struct Complex {
  VectorOf<T> real;
  VectorOf<T> imaginary;

  RUSHLIGHT_INLINE Complex operator+(Complex b) const {
    return {real + b.real, imaginary + b.imaginary};
  }
  RUSHLIGHT_INLINE Complex operator-(Complex b) const {
    return {real - b.real, imaginary - b.imaginary};
  }
  RUSHLIGHT_INLINE Complex operator*(Complex b) const {
    return {multiply_add(real, b.real, -(imaginary * b.imaginary)),
            multiply_add(real, b.imaginary, imaginary * b.real)};
  }
  RUSHLIGHT_INLINE Complex plus_i_times(Complex b) const {
    return {real - b.imaginary, imaginary + b.real};
  }
  RUSHLIGHT_INLINE Complex less_i_times(Complex b) const {
    return {real + b.imaginary, imaginary - b.real};
  }
  RUSHLIGHT_INLINE Complex plus_multiple(Complex b, VectorOf<T> factor) const {
    return {multiply_add(b.real, factor, real), multiply_add(b.imaginary, factor, imaginary)};
  }
};

/// Complex numbers in memory.
template <class T>
struct Signal {
  T* real;
  T* imaginary;

  RUSHLIGHT_INLINE Signal from(int64_t i) const { return {real + i, imaginary + i}; }
  /// The transform of this, swapped again, is the inverse transform.
  RUSHLIGHT_INLINE Signal swapped() const { return {imaginary, real}; }
  RUSHLIGHT_INLINE Complex<T> broadcast(int64_t i) const {
    return {splat_vector(real[i]), splat_vector(imaginary[i])};
  }
  RUSHLIGHT_INLINE Complex<T> read(int64_t i) const {
    return {load_vector(real + i), load_vector(imaginary + i)};
  }
  RUSHLIGHT_INLINE void write(int64_t i, Complex<T> value) const {
    store_vector(value.real, real + i);
    store_vector(value.imaginary, imaginary + i);
  }
  void set(int64_t i, double x, double y) const {
    real[i] = static_cast<T>(x);
    imaginary[i] = static_cast<T>(y);
  }
};

/// 0 if no small one divides `length`.
inline int64_t radix_of(int64_t length) {
  if (length % 8 == 0 && length % 32 != 16) return 8;
  if (length % 4 == 0) return 4;
  for (int64_t radix = 2; radix <= std::min(kMaxRadix, length); ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

inline bool has_only_small_factors(int64_t length) {
  while (const int64_t radix = radix_of(length)) length /= radix;
  return length == 1;
}

/// Fills `roots` with the powers of e^(-2 pi i / length).
template <class T>
void fill_roots(Signal<T> roots, int64_t length) {
  // Each is the product of two that are computed directly, so that no error accumulates.
  constexpr int64_t kMaxFine = 256;
  const int64_t count = length / 2 + 1;
  const int64_t fine =
      std::min(static_cast<int64_t>(std::sqrt(static_cast<double>(count))), kMaxFine);
  const double angle = -2 * std::numbers::pi / static_cast<double>(length);
  double fine_x[kMaxFine], fine_y[kMaxFine];
  for (int64_t i = 0; i < fine; ++i) {
    fine_x[i] = std::cos(angle * static_cast<double>(i));
    fine_y[i] = std::sin(angle * static_cast<double>(i));
  }
  for (int64_t first = 0; first < count; first += fine) {
    const double cosine = std::cos(angle * static_cast<double>(first));
    const double sine = std::sin(angle * static_cast<double>(first));
    for (int64_t i = 0; i < std::min(fine, count - first); ++i) {
      const double x = fine_x[i] * cosine - fine_y[i] * sine;
      const double y = fine_x[i] * sine + fine_y[i] * cosine;
      if (first + i > 0) roots.set(length - first - i, x, -y);
      roots.set(first + i, x, y);
    }
  }
}

/// Transforms of one length, which has only small factors.
template <class T>
class Stockham {
 public:
  Stockham() = default;
  /// The roots are those of `root_step` times the length.
  Stockham(int64_t length, Signal<T> roots, int64_t root_step)
      : length_(length), roots_(roots), root_step_(root_step) {}

  /// Transforms `width` interleaved rows. The two signals may trade their memory.
  void run(Signal<T>& data, Signal<T>& spare, int64_t width) const {
    for (int64_t done = 1; done < length_; std::swap(data, spare)) {
      const int64_t radix = radix_of(length_ / done);
      const auto pass = radix == 8   ? &Stockham::pass<8>
                        : radix == 4 ? &Stockham::pass<4>
                        : radix == 2 ? &Stockham::pass<2>
                        : radix == 3 ? &Stockham::pass<3>
                        : radix == 5 ? &Stockham::pass<5>
                                     : &Stockham::pass<0>;
      (this->*pass)(radix, done, done * width, data, spare);
      done *= radix;
    }
  }

 private:
  // A `kRadix` of 0 stands for any odd one.
  template <int kRadix>
  void pass(int64_t any_radix, int64_t done, int64_t run, Signal<T> from, Signal<T> to) const {
    const int64_t radix = kRadix == 0 ? any_radix : kRadix;
    const int64_t count = length_ / done / radix;
    const int64_t gap = count * run;
    const int64_t last = std::max<int64_t>(run - kLanesOf<T>, 0);
    const int64_t turn_step = done * root_step_;
    const Signal<T> roots = roots_;
    for (int64_t i = 0; i < count; ++i, from = from.from(run), to = to.from(radix * run)) {
      for (int64_t next = 0; next < run; next += kLanesOf<T>) {
        const int64_t at = std::min(next, last);  // The last vector overlaps the one before.
        Complex<T> x[kRadix == 0 ? kMaxRadix : kRadix];
        for_each_below<kRadix>(
            radix, [&](int64_t j) RUSHLIGHT_INLINE_LAMBDA { x[j] = from.read(at + j * gap); });
        butterfly<kRadix>(radix, x, roots, count * turn_step);
        for_each_below<kRadix>(radix, [&](int64_t k) RUSHLIGHT_INLINE_LAMBDA {
          to.write(at + k * run, k == 0 ? x[0] : x[k] * roots.broadcast(k * i * turn_step));
        });
      }
    }
  }

  // The loop is unrolled if the radix is known.
  template <int kRadix>
  RUSHLIGHT_INLINE static void for_each_below(int64_t end, const auto& function) {
    if constexpr (kRadix == 0) {
      for (int64_t i = 0; i < end; ++i) function(i);
    } else {
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRadix; ++i) {
        if (i < end) function(i);
      }
    }
  }

  // Transforms x in place. The roots of its own length are `step` apart.
  template <int kRadix>
  RUSHLIGHT_INLINE static void butterfly(int64_t radix, Complex<T>* x, Signal<T> roots,
                                         int64_t step) {
    if constexpr (kRadix == 8) {
      Complex<T> even[] = {x[0], x[2], x[4], x[6]}, odd[] = {x[1], x[3], x[5], x[7]};
      butterfly<4>(4, even, roots, 0);
      butterfly<4>(4, odd, roots, 0);
      const VectorOf<T> root_half = splat_vector(std::numbers::sqrt2_v<T> / 2);
      const Complex<T> first = odd[1].less_i_times(odd[1]), third = odd[3].plus_i_times(odd[3]);
      x[0] = even[0] + odd[0];
      x[1] = even[1].plus_multiple(first, root_half);
      x[2] = even[2].less_i_times(odd[2]);
      x[3] = even[3].plus_multiple(third, -root_half);
      x[4] = even[0] - odd[0];
      x[5] = even[1].plus_multiple(first, -root_half);
      x[6] = even[2].plus_i_times(odd[2]);
      x[7] = even[3].plus_multiple(third, root_half);
    } else if constexpr (kRadix == 4) {
      const Complex<T> even = x[0] + x[2], odd = x[1] + x[3], a = x[0] - x[2], b = x[1] - x[3];
      x[0] = even + odd;
      x[1] = a.less_i_times(b);
      x[2] = even - odd;
      x[3] = a.plus_i_times(b);
    } else if constexpr (kRadix == 2) {
      const Complex<T> difference = x[0] - x[1];
      x[0] = x[0] + x[1];
      x[1] = difference;
    } else {
      // Results k and radix - k share their products.
      constexpr int kMaxPairs = (kRadix == 0 ? kMaxRadix : kRadix) / 2;
      constexpr int kPairs = kRadix / 2;
      Complex<T> sums[kMaxPairs], differences[kMaxPairs];
      const Complex<T> first = x[0];
      for_each_below<kPairs>(radix / 2, [&](int64_t j) RUSHLIGHT_INLINE_LAMBDA {
        sums[j] = x[j + 1] + x[radix - 1 - j];
        differences[j] = x[j + 1] - x[radix - 1 - j];
        x[0] = x[0] + sums[j];
      });
      for_each_below<kPairs>(radix / 2, [&](int64_t k) RUSHLIGHT_INLINE_LAMBDA {
        Complex<T> a = first, b = {};
        int64_t power = 0;
        for_each_below<kPairs>(radix / 2, [&](int64_t j) RUSHLIGHT_INLINE_LAMBDA {
          power += power + k + 1 < radix ? k + 1 : k + 1 - radix;
          const Complex<T> root = roots.broadcast(power * step);
          a = a.plus_multiple(sums[j], root.real);
          b = b.plus_multiple(differences[j], root.imaginary);
        });
        x[k + 1] = a.plus_i_times(b);
        x[radix - 1 - k] = a.less_i_times(b);
      });
    }
  }

  int64_t length_;
  Signal<T> roots_;
  int64_t root_step_;
};

RUSHLIGHT_END_ISA
