// Fourier transforms of a vector of rows at a time. A length with a large prime factor becomes
// Bluestein's convolution, and a real signal of even length a complex one of half that.
#include <bit>

#include "base/index.h"
#include "runtime/cpu/fft/stockham.h"
#include "runtime/cpu/gemm/matrices.h"
#include "runtime/cpu/lane_loop.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/shared_kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Rows are interleaved only while their elements number at most this.
constexpr int64_t kCachedElements = 64 * 1024;

// The rows of complex numbers that a call reads or writes. The imaginary parts may be absent.
struct FourierRows {
  const TensorView* real;
  const TensorView* imaginary;
};

struct FourierCall {
  FourierRows in, out;
  int64_t length;
  bool is_inverse;  // To a real signal.
};

// The imaginary parts follow the real ones, so that together they can hold pairs.
template <class T>
class SignalPart {
 public:
  SignalPart() = default;
  // The extra vectors also keep the two parts out of the same cache sets.
  SignalPart(ScratchLayout& layout, int64_t count)
      : size_(round_up(count, kLanesOf<T>) + 5 * kLanesOf<T>), both_(layout.add<T>(2 * size_)) {}
  Signal<T> in(const Scratch& scratch) const {
    return {both_.in(scratch), both_.in(scratch) + size_};
  }

 private:
  int64_t size_;
  ScratchLayout::Part<T> both_;
};

// `width` interleaved rows, and room for as many.
template <class T>
struct Workspace {
  // Where elements lie in a tensor. Its matrices have a column for each of the interleaved rows.
  struct Place {
    Matrix<T> real, imaginary;

    bool holds_pairs() const {
      return real.row_stride == 2 && imaginary.row_stride == 2 && imaginary.data == real.data + 1 &&
             real.column_stride == imaginary.column_stride;
    }
    // A real signal's even and odd elements.
    Place halved() const {
      const Matrix<T> even = {real.data, 2 * real.row_stride, real.column_stride};
      return {even, {real.at(1, 0), even.row_stride, even.column_stride}};
    }
  };

  Matrix<T> lines(T* start) const { return {start, width, 1}; }
  T* pairs() const { return std::min(spare.real, spare.imaginary); }
  void clear(T* part, int64_t begin, int64_t end) const {
    std::fill(part + begin * width, part + end * width, T{0});
  }

  void read(const Place& from, int64_t count) const {
    if (from.holds_pairs()) {
      T* both = pairs();
      copy_elements(Matrix<T>{from.real.data, 1, from.real.column_stride}, lines(both), 2 * count,
                    width);
      for (int64_t i = 0; i < count * width; i += width)
        data.write(i, Signal<T>{both, both + width}.read(2 * i));
      return;
    }
    copy_elements(from.real, lines(data.real), count, width);
    from.imaginary.data == nullptr
        ? clear(data.imaginary, 0, count)
        : copy_elements(from.imaginary, lines(data.imaginary), count, width);
  }

  void write(const Place& to, int64_t count) const {
    // A copy's inner loop goes along whichever way the target is denser.
    const auto copy = [this](T* from, Matrix<T> target, int64_t size) {
      std::abs(target.row_stride) < std::abs(target.column_stride) || width == 1
          ? copy_elements(lines(from).transposed(), target.transposed(), width, size)
          : copy_elements(lines(from), target, size, width);
    };
    if (to.holds_pairs()) {
      T* both = pairs();
      for (int64_t i = 0; i < count * width; i += width)
        Signal<T>{both, both + width}.write(2 * i, data.read(i));
      return copy(both, {to.real.data, 1, to.real.column_stride}, 2 * count);
    }
    copy(data.real, to.real, count);
    if (to.imaginary.data != nullptr) copy(data.imaginary, to.imaginary, count);
  }

  void modulate(Signal<T> factors, int64_t count) {
    for (int64_t i = 0; i < count; ++i)
      spare.write(i * width, data.read(i * width) * factors.broadcast(i));
    std::swap(data, spare);
  }

  // Turns the transform of a halved signal into the first `count` frequencies of the real one, or
  // with `is_inverse` back. `roots` are those of the real signal's length.
  void untangle(Signal<T> roots, int64_t half, int64_t count, bool is_inverse) {
    const T scale = is_inverse ? 1 : 0.5;
    const T sign = is_inverse ? -1 : 1;
    const int64_t end = is_inverse ? -1 : half;  // Where a transform starts again.
    for (int64_t k = 0; k < count; ++k) {
      const Complex<T> a = data.read((k == end ? 0 : k) * width);
      const Complex<T> b = data.read((half - k == end ? 0 : half - k) * width);
      const Complex<T> turn = {splat_vector(roots.imaginary[k] * scale),
                               splat_vector(-sign * scale * roots.real[k])};
      const Complex<T> turned = Complex<T>{a.real - b.real, a.imaginary + b.imaginary} * turn;
      spare.write(k * width, turned.plus_multiple({a.real + b.real, a.imaginary - b.imaginary},
                                                  splat_vector(scale)));
    }
    std::swap(data, spare);
  }

  // Completes the spectrum of a real signal of odd length.
  void mirror(int64_t length) const {
    for (int64_t k = length / 2 + 1; k < length; ++k) {
      const Complex<T> other = data.read((length - k) * width);
      data.write(k * width, {other.real, -other.imaginary});
    }
  }

  // Rounding must not give these a sign, which would flip their angle between pi and -pi.
  void make_ends_real(int64_t length, int64_t count) const {
    clear(data.imaginary, 0, 1);
    if (length % 2 == 0 && length / 2 < count) clear(data.imaginary, length / 2, length / 2 + 1);
  }

  Signal<T> data, spare;
  int64_t width;
};

// An item is a few rows along one loop of the nest.
template <class T>
class Fft final : public Step {
 public:
  [[gnu::cold]] Fft(const FourierCall& call, Planner& planner)
      : call_(call),
        is_real_(call.is_inverse || call.in.imaginary == nullptr),
        bins_((call.is_inverse ? call.in : call.out).real->shape().back()),
        is_halved_(is_real_ && call.length % 2 == 0 && bins_ <= call.length / 2 + 1),
        size_(is_halved_ ? call.length / 2 : call.length),
        is_direct_(has_only_small_factors(size_)),
        padded_(is_direct_ ? size_ : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * size_ - 1))),
        nest_({call.in.real, call.in.imaginary != nullptr ? call.in.imaginary : call.in.real,
               call.out.real}) {
    nest_.add_in_memory_order(~(1U << (call.in.real->rank - 1)));
    rows_ = remove_lane_loop(nest_, kLanesOf<T>);
    width_ = std::clamp<int64_t>(kCachedElements / padded_, 1, std::min(rows_.size, kLanesOf<T>));
    for (SignalPart<T>& part : signals_) part = {planner.scratch, (padded_ + 1) * width_};
    real_roots_part_ = {planner.scratch, is_halved_ ? call.length : 0};
    roots_part_ = {planner.scratch, is_halved_ && is_direct_ ? 0 : padded_};
    chirp_part_ = {planner.scratch, is_direct_ ? 0 : size_};
    for (SignalPart<T>& part : filter_parts_) part = {planner.scratch, is_direct_ ? 0 : padded_};
    tasks = planner.ranges_of(nest_.count() * ceil_div(rows_.size, width_));
  }

  Status begin(Scratch& scratch) override {
    real_roots_ = real_roots_part_.in(scratch);
    if (is_halved_) fill_roots(real_roots_, call_.length);
    if (is_halved_ && is_direct_) {
      stockham_ = {padded_, real_roots_, 2};
    } else {
      fill_roots(roots_part_.in(scratch), padded_);
      stockham_ = {padded_, roots_part_.in(scratch), 1};
    }
    if (!is_direct_) prepare_chirp(scratch);
    return {};
  }

  void run(Range items, Scratch& scratch) const override {
    const int64_t bands = ceil_div(rows_.size, width_);
    for (int64_t item = items.begin; item < items.end; ++item) {
      const Offsets at = nest_.offsets(item / bands);
      const int64_t first = item % bands * width_;
      const auto matrix = [&](const TensorView* x, int i) {
        if (x == nullptr) return Matrix<T>{};
        return Matrix<T>{x->as<T>() + at[i], x->strides[x->rank - 1], rows_.strides[i]}.from(0,
                                                                                             first);
      };
      const Place in = {matrix(call_.in.real, 0), matrix(call_.in.imaginary, 1)};
      const Place out = {matrix(call_.out.real, 2), matrix(call_.out.imaginary, 2)};
      Workspace<T> work = {signals_[0].in(scratch), signals_[1].in(scratch),
                           std::min(width_, rows_.size - first)};
      call_.is_inverse ? backward(in, out, work) : forward(in, out, work);
    }
  }

 private:
  using Place = typename Workspace<T>::Place;

  // With w[k] = e^(-pi i k^2 / size), the transform of x is w times x w convolved with 1 / w. The
  // chirp is w, and the filter is the transform of 1 / w, over its length.
  [[gnu::cold]] void prepare_chirp(const Scratch& scratch) {
    Workspace<T> work = {filter_parts_[0].in(scratch), filter_parts_[1].in(scratch), 1};
    for (T* part : {work.data.real, work.data.imaginary}) work.clear(part, 0, padded_);
    chirp_ = chirp_part_.in(scratch);
    const double scale = 1 / static_cast<double>(padded_);
    for (int64_t k = 0; k < size_; ++k) {
      const double angle =
          std::numbers::pi * static_cast<double>(k * k % (2 * size_)) / static_cast<double>(size_);
      const double x = std::cos(angle);
      const double y = std::sin(angle);
      chirp_.set(k, x, -y);
      work.data.set(k, x * scale, y * scale);
      work.data.set(k == 0 ? 0 : padded_ - k, x * scale, y * scale);
    }
    stockham_.run(work.data, work.spare, 1);
    filter_ = work.data;
  }

  void transform(Workspace<T>& work) const {
    if (is_direct_) return stockham_.run(work.data, work.spare, work.width);
    work.modulate(chirp_, size_);
    for (T* part : {work.data.real, work.data.imaginary}) work.clear(part, size_, padded_);
    stockham_.run(work.data, work.spare, work.width);
    work.modulate(filter_, padded_);
    work.data = work.data.swapped();
    stockham_.run(work.data, work.spare, work.width);
    work.data = work.data.swapped();
    work.modulate(chirp_, size_);
  }

  void forward(const Place& in, const Place& out, Workspace<T>& work) const {
    work.read(is_halved_ ? in.halved() : in, size_);
    transform(work);
    if (is_halved_) work.untangle(real_roots_, size_, bins_, false);
    if (is_real_) work.make_ends_real(call_.length, bins_);
    work.write(out, bins_);
  }

  void backward(const Place& in, const Place& out, Workspace<T>& work) const {
    work.read(in, bins_);
    work.make_ends_real(call_.length, bins_);
    is_halved_ ? work.untangle(real_roots_, size_, size_, true) : work.mirror(size_);
    work.data = work.data.swapped();
    transform(work);
    work.data = work.data.swapped();
    work.write(is_halved_ ? out.halved() : out, size_);
  }

  FourierCall call_;
  bool is_real_;
  int64_t bins_;
  bool is_halved_;
  int64_t size_;  // Of the complex transform.
  bool is_direct_;
  int64_t padded_;
  LoopNest nest_;  // It lacks the loop over `rows_`.
  Loop rows_;
  int64_t width_;
  SignalPart<T> signals_[2], real_roots_part_, roots_part_, chirp_part_, filter_parts_[2];
  // In the calling thread's scratch memory.
  Stockham<T> stockham_;
  Signal<T> real_roots_, chirp_, filter_;
};

Step& plan_fourier(const FourierCall& call, Planner& planner) {
#ifndef RUSHLIGHT_ISA_AVX512
  if (call.in.real->dtype == DType::kF64) return planner.make<Fft<double>>(call, planner);
#endif
  return planner.make<Fft<float>>(call, planner);
}

}  // namespace

Step& fft(const Op::Fft& op, Planner& planner) {
#ifdef RUSHLIGHT_ISA_AVX512
  if (op.out.dtype == DType::kF64) return borrowed::fft(op, planner);
#endif
  const FourierRows out = {&planner.make<TensorView>(subtensor(op.out, 0)),
                           &planner.make<TensorView>(subtensor(op.out, 1))};
  return plan_fourier({{&op.real, op.imaginary}, out, op.real.shape().back(), false}, planner);
}

Step& inverse_real_fft(const Op::InverseRealFft& op, Planner& planner) {
#ifdef RUSHLIGHT_ISA_AVX512
  if (op.out.dtype == DType::kF64) return borrowed::inverse_real_fft(op, planner);
#endif
  return plan_fourier({{&op.real, &op.imaginary}, {&op.out, nullptr}, op.length, true}, planner);
}

RUSHLIGHT_END_ISA
