// torch.fft, and the short-time transform and its inverse.
#include <algorithm>

#include "compiler/import/aten/call.h"
#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/fft.h"
#include "compiler/ops/patches.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// Throughout, a Complex with no imaginary part is a real signal.

enum class Kind : uint8_t {
  kFull,
  kToHalf,    // From a real signal to the frequencies that are not redundant.
  kFromHalf,  // From those to a real signal.
};

// What a result is divided by, in PyTorch's numbers.
enum class Scaling : uint8_t { kNone, kRootOfLength, kLength };

struct Transform {
  Kind kind = Kind::kFull;
  bool is_inverse = false;
  Scaling scaling = Scaling::kNone;
  Dims dims;
  Shape lengths;  // Of the signal, which is cut or padded to them.
};

Complex each_part(const Complex& x, const std::function<Value(Value)>& op) {
  return {op(x.real), x.imaginary ? op(x.imaginary) : Value()};
}

Value resized(Value x, int dim, const SymInt& size) {
  return pad(x, dim, 0, size - x.size(dim), 0);
}

// `factor` may be null.
Complex transform_along(const Complex& x, int dim, const SymInt& bins, bool is_inverse,
                        Value factor = {}) {
  const bool swaps = is_inverse && x.imaginary;
  Value both = swaps ? fft(x.imaginary, x.real, dim, bins) : fft(x.real, x.imaginary, dim, bins);
  if (factor) both = both * factor;
  const Value imaginary = select(both, 0, swaps ? 0 : 1);
  return {select(both, 0, swaps ? 1 : 0), is_inverse && !swaps ? 0 - imaginary : imaginary};
}

Value factor_of(const Transform& plan, Value x) {
  if (plan.scaling == Scaling::kNone) return {};
  const Value count = full(x.graph(), x.dtype(), {}, product(plan.lengths));
  return 1 / (plan.scaling == Scaling::kLength ? count : sqrt(count));
}

Complex run(const Transform& plan, Complex x) {
  if (plan.dims.empty()) return x;
  const int last = plan.dims.back();
  const SymInt half = floor_div(plan.lengths.back(), 2) + 1;
  for (size_t i = 0; i < plan.dims.size(); ++i) {
    const bool is_half = plan.kind == Kind::kFromHalf && plan.dims[i] == last;
    x = each_part(x, [&](Value part) {
      return resized(part, plan.dims[i], is_half ? half : plan.lengths[i]);
    });
  }
  // A real signal is transformed first along the dimension that is halved, and made last along it.
  Dims dims = plan.dims;
  if (plan.kind == Kind::kToHalf) std::ranges::rotate(dims, dims.end() - 1);
  const Value factor = factor_of(plan, x.real);
  for (const int dim : dims) {
    if (dim == last && plan.kind == Kind::kFromHalf) break;
    const SymInt bins = dim == last && plan.kind == Kind::kToHalf ? half : x.real.size(dim);
    x = transform_along(x, dim, bins, plan.is_inverse, dim == dims.back() ? factor : Value());
  }
  if (plan.kind != Kind::kFromHalf) return x;
  const Value imaginary = !x.imaginary ? full(x.real.graph(), x.real.dtype(), x.real.shape(), 0)
                          : plan.is_inverse ? x.imaginary
                                            : -x.imaginary;
  const Value signal = inverse_real_fft(x.real, imaginary, last, plan.lengths.back());
  return {factor ? signal * factor : signal, {}};
}

Complex signal_of(const Call& call) {
  Complex x = call.complex("self");
  if (call.self_item().imaginary == nullptr) x.imaginary = {};
  return each_part(x, [&](Value part) { return cast(part, compute_dtype(call.result_dtype())); });
}

Outputs finish(const Call& call, const Complex& result) {
  const Complex x = each_part(result, [&](Value part) { return cast(part, call.result_dtype()); });
  return x.imaginary ? Outputs(x) : Outputs(x.real);
}

Dims dims_of(const Call& call) {
  const int rank = call.self().rank();
  if (call.has("dim")) return call.dims("dim", rank);
  const Dims all = row_major(rank);
  const auto count = call.has("s") ? std::min<ptrdiff_t>(std::ssize(call.sizes("s")), rank) : rank;
  return {all.end() - count, all.end()};
}

Scaling scaling_of(const Call& call, bool is_inverse) {
  if (call.has("normalization")) return static_cast<Scaling>(call.integer("normalization"));
  const std::string norm = call.has("norm") ? call.text("norm") : "backward";
  if (norm == "ortho") return Scaling::kRootOfLength;
  return (norm == "backward") == is_inverse ? Scaling::kLength : Scaling::kNone;
}

Outputs transform(const Call& call, Kind kind, bool is_inverse) {
  Transform plan = {kind, is_inverse, scaling_of(call, is_inverse), dims_of(call)};
  const auto count = static_cast<int>(plan.dims.size());
  for (int i = 0; i < count; ++i) {
    SymInt length = call.has("s") ? call.sizes("s", count)[i] : call.has("n") ? call.size("n") : -1;
    if (call.has("last_dim_size") && i == count - 1) length = call.size("last_dim_size");
    if (length == -1) {
      length = call.self().size(plan.dims[i]);
      if (kind == Kind::kFromHalf && i == count - 1) length = 2 * (length - 1);
    }
    plan.lengths.push_back(length);
  }
  return finish(call, run(plan, signal_of(call)));
}

// In the middle of a frame. With none given, it is flat.
Value window_of(const Call& call, DType dtype) {
  const SymInt frame = call.size("n_fft");
  const SymInt length = call.has("win_length") ? call.size("win_length") : frame;
  if (call.has("window") && call.tensor_item("window").imaginary != nullptr) {
    fail("a complex window is not supported");
  }
  const Value window = call.has("window") ? reshape(call.tensor("window", dtype), {length})
                                          : full(call.graph(), dtype, {length}, 1);
  const SymInt before = floor_div(frame - length, 2);
  return pad(window, 0, before, frame - length - before, 0);
}

SymInt hop_of(const Call& call) {
  return call.has("hop_length") ? call.size("hop_length") : floor_div(call.size("n_fft"), 4);
}

// torch.stft pads the signal itself, before it calls this.
Outputs short_time(Call& call) {
  if (call.has("align_to_window") && call.flag("align_to_window")) {
    fail("align_to_window is not supported");
  }
  const SymInt frame = call.size("n_fft");
  const Shape batch = part_of(call.self().shape(), 0, call.self().rank() - 1);
  const Complex frames = each_part(signal_of(call), [&](Value x) {
    const Value all = patches(reshape(x, {product(batch), 1, x.size(-1)}), {frame},
                              {{hop_of(call)}, {1}, {0}, {0}});
    return transpose(squeeze(all, 1), 1, 2) * window_of(call, x.dtype());
  });
  const bool is_halved = call.has("onesided") ? call.flag("onesided") : !frames.imaginary;
  const Transform plan = {is_halved ? Kind::kToHalf : Kind::kFull,
                          false,
                          call.flag("normalized") ? Scaling::kRootOfLength : Scaling::kNone,
                          {2},
                          {frame}};
  const Complex spectra = each_part(run(plan, frames), [&](Value x) {
    return reshape(transpose(x, 1, 2), joined(batch, {x.size(2), x.size(1)}));
  });
  if (call.has("return_complex") ? call.flag("return_complex") : !!frames.imaginary) {
    return finish(call, spectra);
  }
  return finish(call, {interleaved(spectra.real, spectra.imaginary)});
}

Outputs inverse_short_time(Call& call) {
  const SymInt frame = call.size("n_fft");
  const int last = call.self().rank() - 1;
  if (last < 1) fail("expected at least 2 dimensions");
  const SymInt bins = call.self().size(-2);
  call.require(max(equal(bins, frame), equal(bins, floor_div(frame, 2) + 1)),
               "expected the frequencies of a frame of {}, found {}", {frame, bins});
  const Transform plan = {call.flag("return_complex") ? Kind::kFull : Kind::kFromHalf,
                          true,
                          call.flag("normalized") ? Scaling::kRootOfLength : Scaling::kLength,
                          {last},
                          {frame}};
  const Complex frames =
      run(plan, each_part(signal_of(call), [&](Value x) { return transpose(x, last - 1, last); }));

  const SymInt margin = call.flag("center") ? floor_div(frame, 2) : 0;
  const auto joined_up = [&](Value pieces) {
    const int dim = pieces.rank() - 2;
    const Value sum = overlap_add(pieces, dim, hop_of(call).value());
    const SymInt rest = sum.size(dim) - margin;
    return slice(sum, dim, margin,
                 call.has("length") ? min(call.size("length"), rest) : rest - margin);
  };
  const Value window = window_of(call, frames.real.dtype());
  const Value envelope = joined_up(expand(window * window, {frames.real.size(-2), frame}));
  constexpr double kMinEnvelope = 1e-11;
  const Value has_gap = reduce(Combiner::kSum, lt(envelope, kMinEnvelope), {0});
  call.require(1 - call.scope().read_integer(has_gap, {0, 1}),
               "the windows do not cover the whole signal");
  return finish(call, each_part(frames, [&](Value x) {
                  const Value signal = joined_up(x * window) / envelope;
                  return call.has("length") ? resized(signal, last - 1, call.size("length"))
                                            : signal;
                }));
}

template <bool kIsInverse>
Value shifted(Call& call) {
  Value x = call.self();
  for (const int dim : dims_of(call)) {
    const SymInt size = x.size(dim);
    const SymInt cut = floor_div(kIsInverse ? size : size + 1, 2);
    x = concat({slice(x, dim, cut, size - cut), slice(x, dim, 0, cut)}, dim);
  }
  return x;
}

template <Kind kKind>
Value frequencies(Call& call) {
  const SymInt n = call.size("n");
  Value bins = iota(call.graph(), kKind == Kind::kToHalf ? floor_div(n, 2) + 1 : n);
  if (kKind == Kind::kFull) bins = where(lt(bins, floor_div(n + 1, 2)), bins, bins - n);
  const DType dtype = compute_dtype(call.result_dtype());
  return cast(cast(bins, dtype) / (call.tensor("d", dtype) * n), call.result_dtype());
}

template <Kind kKind, bool kIsInverse>
Outputs fixed(Call& call) {
  return transform(call, kKind, kIsInverse);
}

}  // namespace

// The forms for one dimension, for two and for any number.
#define FFT_ROWS(name, kind, is_inverse)                                                           \
  {"fft_" name "(self, n=None, dim=-1, norm=None)", fixed<kind, is_inverse>, kEither},             \
      {"fft_" name "2(self, s=None, dim=[-2,-1], norm=None)", fixed<kind, is_inverse>, kEither}, { \
    "fft_" name "n(self, s=None, dim=None, norm=None)", fixed<kind, is_inverse>, kEither           \
  }

OpRows fourier_ops() {
  using enum Kind;
  using enum OnComplex;
  return {
      FFT_ROWS("fft", kFull, false),
      FFT_ROWS("ifft", kFull, true),
      FFT_ROWS("rfft", kToHalf, false),
      FFT_ROWS("irfft", kFromHalf, true),
      FFT_ROWS("hfft", kFromHalf, false),
      FFT_ROWS("ihfft", kToHalf, true),
      {"_fft_c2c(self, dim, normalization, forward)",
       [](Call& c) { return transform(c, kFull, !c.flag("forward")); }, kEither},
      {"_fft_r2c(self, dim, normalization, onesided)",
       [](Call& c) { return transform(c, c.flag("onesided") ? kToHalf : kFull, false); }, kEither},
      {"_fft_c2r(self, dim, normalization, last_dim_size)", fixed<kFromHalf, true>, kEither},
      {"stft(self, n_fft, hop_length=None, win_length=None, window=None, normalized=False, "
       "onesided=None, return_complex=None, align_to_window=None)",
       short_time, kEither},
      {"istft(self, n_fft, hop_length=None, win_length=None, window=None, center=True, "
       "normalized=False, onesided=None, length=None, return_complex=False)",
       inverse_short_time, kEither},
      {"fft_fftshift(self, dim=None)", shifted<false>, kEachPart},
      {"fft_ifftshift(self, dim=None)", shifted<true>, kEachPart},
      {"fft_fftfreq(n, d=1.0, " TENSOR_OPTIONS ")", frequencies<kFull>},
      {"fft_rfftfreq(n, d=1.0, " TENSOR_OPTIONS ")", frequencies<kToHalf>},
  };
}

}  // namespace rushlight::aten
