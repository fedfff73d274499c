// Stockham's self-sorting FFT, and Bluestein's convolution for lengths with a large prime factor.
//
// Several rows are interleaved, so that each butterfly works on a run of adjacent numbers. The runs
// grow with every pass, which fills the vectors even for a single row.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "runtime/cpu/simd/doubles.h"
#include "runtime/cpu/simd/kernels.h"

namespace rushlight::cpu::portable {
/// Float64 is rare, so every instruction set shares this one copy.
Step& float64_fft(const Op::Fft& op, Planner& planner);
}  // namespace rushlight::cpu::portable

RUSHLIGHT_BEGIN_ISA
namespace {

// Beyond this, a butterfly's square cost exceeds that of Bluestein's two longer transforms.
constexpr int64_t kMaxRadix = 31;
// Rows are interleaved only while their elements number at most this.
constexpr int64_t kCachedElements = 64 * 1024;

// What the transform needs of the vectors of an element type.
template <class T>
struct Vectors;

template <>
struct Vectors<float> {
  using Type = Vec;
  using First = FirstLanes;
  static constexpr int kCount = kLanes;

  RUSHLIGHT_INLINE static Vec repeat(float value) { return splat(value); }
  RUSHLIGHT_INLINE static void for_each(int64_t count, const auto& function) {
    for_each_vector(count, function);
  }
};

#ifdef RUSHLIGHT_ISA_PORTABLE
template <>
struct Vectors<double> {
  using Type = Doubles;
  static constexpr int kCount = kDoubleLanes;
  static_assert(kCount == 2);

  struct First {
    explicit First(int64_t count) : has_both(count > 1) {}
    Doubles read(const double* from) const { return has_both ? load(from) : Doubles{*from, 0}; }
    void write(Doubles v, double* to) const { has_both ? store(v, to) : void(*to = v[0]); }

    bool has_both;
  };

  static Doubles repeat(double value) { return splat_double(value); }
  RUSHLIGHT_INLINE static void for_each(int64_t count, const auto& function) {
    for (int64_t i = 0; i < count; i += kCount) function(i, First(count - i));
  }
};
#endif

template <class T>
struct Complex {
  typename Vectors<T>::Type real;
  typename Vectors<T>::Type imaginary;
};

template <class T>
RUSHLIGHT_INLINE Complex<T> add(Complex<T> a, Complex<T> b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}
template <class T>
RUSHLIGHT_INLINE Complex<T> subtract(Complex<T> a, Complex<T> b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
template <class T>
RUSHLIGHT_INLINE Complex<T> times(Complex<T> a, Complex<T> b) {
  return {a.real * b.real - a.imaginary * b.imaginary,
          mul_add(a.real, b.imaginary, a.imaginary * b.real)};
}

// Complex<T> numbers in memory.
template <class T>
struct Signal {
  T* real;
  T* imaginary;

  Signal from(int64_t i) const { return {real + i, imaginary + i}; }
  /// The transform of this, swapped again, is the inverse transform.
  Signal swapped() const { return {imaginary, real}; }
  RUSHLIGHT_INLINE Complex<T> broadcast(int64_t i) const {
    return {Vectors<T>::repeat(real[i]), Vectors<T>::repeat(imaginary[i])};
  }
  RUSHLIGHT_INLINE Complex<T> read(int64_t i, const auto& lanes) const {
    return {lanes.read(real + i), lanes.read(imaginary + i)};
  }
  RUSHLIGHT_INLINE void write(int64_t i, Complex<T> value, const auto& lanes) const {
    lanes.write(value.real, real + i);
    lanes.write(value.imaginary, imaginary + i);
  }
  void set(int64_t i, double x, double y) const {
    real[i] = static_cast<T>(x);
    imaginary[i] = static_cast<T>(y);
  }
  void clear(int64_t count) const {
    std::fill_n(real, count, T{0});
    std::fill_n(imaginary, count, T{0});
  }
};

template <class T>
class SignalPart {
 public:
  SignalPart(ScratchLayout& layout, int64_t count)
      : real_(layout.add<T>(count)), imaginary_(layout.add<T>(count)) {}
  Signal<T> in(const Scratch& scratch) const { return {real_.in(scratch), imaginary_.in(scratch)}; }

 private:
  ScratchLayout::Part<T> real_;
  ScratchLayout::Part<T> imaginary_;
};

// 0 if no small one divides `length`.
int64_t radix_of(int64_t length) {
  if (length % 4 == 0) return 4;
  for (int64_t radix = 2; radix <= kMaxRadix; ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

bool has_only_small_factors(int64_t length) {
  while (const int64_t radix = radix_of(length)) length /= radix;
  return length == 1;
}

// Transforms of one length, which has only small factors.
template <class T>
class Stockham {
 public:
  Stockham() = default;
  /// Fills `roots` with the powers of e^(-2 pi i / length).
  Stockham(int64_t length, Signal<T> roots) : length_(length), roots_(roots) {
    // Each is the product of two that are computed directly, so that no error accumulates.
    constexpr int64_t kFine = 32;
    const double angle = -2 * std::numbers::pi / static_cast<double>(length);
    const int64_t count = length / 2 + 1;
    double fine_x[kFine], fine_y[kFine];
    for (int64_t i = 0; i < std::min(kFine, count); ++i) {
      fine_x[i] = std::cos(angle * static_cast<double>(i));
      fine_y[i] = std::sin(angle * static_cast<double>(i));
    }
    for (int64_t first = 0; first < count; first += kFine) {
      const double cosine = std::cos(angle * static_cast<double>(first));
      const double sine = std::sin(angle * static_cast<double>(first));
      for (int64_t i = 0; i < std::min(kFine, count - first); ++i) {
        const double x = fine_x[i] * cosine - fine_y[i] * sine;
        const double y = fine_x[i] * sine + fine_y[i] * cosine;
        if (first + i > 0) roots.set(length - first - i, x, -y);
        roots.set(first + i, x, y);
      }
    }
  }

  /// Transforms `width` interleaved rows. The two signals may trade their memory.
  void run(Signal<T>& data, Signal<T>& spare, int64_t width) const {
    for (int64_t done = 1; done < length_; std::swap(data, spare)) {
      const int64_t radix = radix_of(length_ / done);
      const int64_t run = done * width;
      const int64_t count = length_ / done / radix;
      for (int64_t i = 0; i < count; ++i) {
        butterfly(radix, data.from(i * run), count * run, spare.from(i * radix * run), run,
                  i * done);
      }
      done *= radix;
    }
  }

 private:
  // Transforms `radix` runs that lie `gap` apart, and turns result k by root `k * turn`.
  RUSHLIGHT_INLINE void butterfly(int64_t radix, Signal<T> from, int64_t gap, Signal<T> to,
                                  int64_t run, int64_t turn) const {
    const int64_t root_step = length_ / radix;
    Vectors<T>::for_each(run, [&](int64_t at, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
      const auto get = [&](int64_t j)
                           RUSHLIGHT_INLINE_LAMBDA { return from.read(at + j * gap, lanes); };
      const auto put = [&](int64_t k, Complex<T> sum) RUSHLIGHT_INLINE_LAMBDA {
        to.write(at + k * run, k == 0 ? sum : times(sum, roots_.broadcast(k * turn)), lanes);
      };
      if (radix == 4) {
        const Complex<T> even = add(get(0), get(2));
        const Complex<T> odd = add(get(1), get(3));
        const Complex<T> a = subtract(get(0), get(2));
        const Complex<T> b = subtract(get(1), get(3));
        put(0, add(even, odd));
        put(1, {a.real + b.imaginary, a.imaginary - b.real});
        put(2, subtract(even, odd));
        put(3, {a.real - b.imaginary, a.imaginary + b.real});
      } else if (radix == 2) {
        put(0, add(get(0), get(1)));
        put(1, subtract(get(0), get(1)));
      } else {
        // Results k and radix - k share their products.
        for (int64_t k = 0; 2 * k < radix; ++k) {
          Complex<T> a = get(0);
          Complex<T> b = {Vectors<T>::repeat(0), Vectors<T>::repeat(0)};
          for (int64_t j = 1, power = k; 2 * j < radix; ++j) {
            const Complex<T> root = roots_.broadcast(power * root_step);
            const Complex<T> sum = add(get(j), get(radix - j));
            const Complex<T> difference = subtract(get(j), get(radix - j));
            a = add(a, {sum.real * root.real, sum.imaginary * root.real});
            b = add(b, {difference.real * root.imaginary, difference.imaginary * root.imaginary});
            power += power + k < radix ? k : k - radix;
          }
          put(k, {a.real - b.imaginary, a.imaginary + b.real});
          if (k > 0) put(radix - k, {a.real + b.imaginary, a.imaginary - b.real});
        }
      }
    });
  }

  int64_t length_;
  Signal<T> roots_;
};

// Multiplies each of `width` interleaved rows by `factors`.
template <class T>
void modulate(Signal<T> data, Signal<T> factors, int64_t count, int64_t width) {
  for (int64_t i = 0; i < count; ++i) {
    const typename Vectors<T>::First lanes(width);
    data.write(i * width, times(data.read(i * width, lanes), factors.broadcast(i)), lanes);
  }
}

// With w[k] = e^(-pi i k^2 / length), the transform of x is w times x w convolved with 1 / w.
// Fills `chirp` with w, and returns the transform of 1 / w, over its length.
template <class T>
Signal<T> prepare_chirp(const Stockham<T>& transform, int64_t length, int64_t padded,
                        Signal<T> chirp, Signal<T> filter, Signal<T> spare) {
  filter.clear(padded);
  const double scale = 1 / static_cast<double>(padded);
  for (int64_t k = 0; k < length; ++k) {
    const double angle =
        std::numbers::pi * static_cast<double>(k * k % (2 * length)) / static_cast<double>(length);
    const double x = std::cos(angle);
    const double y = std::sin(angle);
    chirp.set(k, x, -y);
    filter.set(k, x * scale, y * scale);
    filter.set(k == 0 ? 0 : padded - k, x * scale, y * scale);
  }
  transform.run(filter, spare, 1);
  return filter;
}

template <class T>
void interleave(const TensorView& x, int64_t first, int64_t width, T* to) {
  const T* from = x.as<T>() + first * x.strides[0];
  for (int64_t i = 0; i < x.sizes[1]; ++i, from += x.strides[1]) {
    for (int64_t row = 0; row < width; ++row) *to++ = from[row * x.strides[0]];
  }
}

template <class T>
void separate(const T* from, const TensorView& out, int64_t part, int64_t first, int64_t width) {
  for (int64_t row = 0; row < width; ++row) {
    T* to = out.as<T>() + part * out.strides[0] + (first + row) * out.strides[1];
    for (int64_t i = 0; i < out.sizes[2]; ++i) to[i * out.strides[2]] = from[i * width + row];
  }
}

// An item is a few interleaved rows.
template <class T>
class Fft final : public Step {
 public:
  Fft(const Op::Fft& op, ScratchLayout& layout)
      : op_(op),
        length_(op.real.sizes[1]),
        is_direct_(has_only_small_factors(length_)),
        padded_(is_direct_ ? length_
                           : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length_ - 1))),
        max_rows_(std::clamp<int64_t>(kCachedElements / padded_, 1,
                                      std::min<int64_t>(op.out.sizes[1], Vectors<T>::kCount))),
        data_(layout, padded_ * max_rows_),
        spare_(layout, padded_ * max_rows_),
        roots_(layout, padded_),
        chirp_part_(layout, is_direct_ ? 0 : length_),
        filter_part_(layout, is_direct_ ? 0 : 2 * padded_) {
    tasks = one_by_one(ceil_div(op.out.sizes[1], max_rows_));
  }

  Status begin(Scratch& scratch) override {
    transform_ = Stockham<T>(padded_, roots_.in(scratch));
    chirp_ = chirp_part_.in(scratch);
    filter_ = filter_part_.in(scratch);
    if (!is_direct_)
      filter_ = prepare_chirp(transform_, length_, padded_, chirp_, filter_, filter_.from(padded_));
    return {};
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t first = items.begin * max_rows_; first < items.end * max_rows_;
         first += max_rows_) {
      transform_rows(first, std::min(max_rows_, op_.out.sizes[1] - first), data_.in(scratch),
                     spare_.in(scratch));
    }
  }

 private:
  void transform_rows(int64_t first, int64_t width, Signal<T> data, Signal<T> spare) const {
    const bool is_real = op_.imaginary == nullptr;
    if (is_real || !is_direct_) data.clear(padded_ * width);
    interleave(op_.real, first, width, data.real);
    if (!is_real) interleave(*op_.imaginary, first, width, data.imaginary);
    if (!is_direct_) modulate(data, chirp_, length_, width);
    transform_.run(data, spare, width);
    if (!is_direct_) {
      modulate(data, filter_, padded_, width);
      data = data.swapped();
      transform_.run(data, spare, width);
      data = data.swapped();
      modulate(data, chirp_, op_.bins, width);
    }
    if (is_real) {
      // Rounding must not give these a sign, which would flip their angle between pi and -pi.
      std::fill_n(data.imaginary, width, T{0});
      if (length_ % 2 == 0) std::fill_n(data.imaginary + length_ / 2 * width, width, T{0});
    }
    separate(data.real, op_.out, 0, first, width);
    separate(data.imaginary, op_.out, 1, first, width);
  }

  const Op::Fft& op_;
  int64_t length_;
  bool is_direct_;
  int64_t padded_;
  int64_t max_rows_;
  SignalPart<T> data_, spare_, roots_, chirp_part_, filter_part_;
  // In the calling thread's scratch memory.
  Stockham<T> transform_;
  Signal<T> chirp_, filter_;
};

}  // namespace

#ifdef RUSHLIGHT_ISA_PORTABLE
Step& float64_fft(const Op::Fft& op, Planner& planner) {
  return planner.make<Fft<double>>(op, planner.scratch);
}
#endif

Step& fft(const Op::Fft& op, Planner& planner) {
  if (op.real.dtype == DType::kF64) return portable::float64_fft(op, planner);
  return planner.make<Fft<float>>(op, planner.scratch);
}

RUSHLIGHT_END_ISA
