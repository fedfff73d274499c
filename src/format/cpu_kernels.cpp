// The demands and costs in which the rows of cpu_kernels.inc are written.
#include "format/cpu_kernels.h"

#include <algorithm>
#include <bit>

#include "format/panels.h"

namespace rushlight::cpu_kernel {
namespace {

using enum DType;

constexpr Demand kAny;
constexpr Demand kFloats = {{kF32}};
constexpr Demand kOrdered = {{kF32, kI64}};
constexpr Demand kReducible = {{kF32, kI64, kBool}};
constexpr Demand kReals = {{kF32, kF64}};
constexpr Demand kTotals = {{kF32, kF64, kI64, kBool}};
constexpr Demand kMask = {{kF32, kBool}};

constexpr Demand kRows = {{}, Unit::kLast};
constexpr Demand kFloatRows = {{kF32}, Unit::kLast};
constexpr Demand kCachedRows = {{kF32, kF16}, Unit::kLast};
constexpr Demand kTableRows = {{kF32, kF16, kBF16}, Unit::kLast};
constexpr Demand kRequantizedRows = {{kF32, kI8}, Unit::kLast};
constexpr Demand kPixels = {{}, Unit::kChannels};
constexpr Demand kFloatPixels = {{kF32}, Unit::kChannels};
constexpr Demand kRequantizedPixels = {{kF32, kI8}, Unit::kChannels};

constexpr Demand kPanels = {.layouts = {Layout::kPanels}};
constexpr Demand kDotPanels = {.layouts = {Layout::kDotPanels}};
constexpr Demand kFloatPanels = {.dtypes = {kF32}, .layouts = {Layout::kPanels}};
constexpr Demand kFloatWeight = {.dtypes = {kF32, kF16, kBF16},
                                 .layouts = {Layout::kPanels, Layout::kDotPanels}};
constexpr Demand kIntegerWeight = {.layouts = {Layout::kDotPanels, Layout::kNibblePanels}};
constexpr Demand kDotWeight = {
    .layouts = {Layout::kDotPanels, Layout::kNibblePanels, Layout::kScaledNibblePanels}};
constexpr Demand kAnyLayout = {.layouts = {Layout::kStrided, Layout::kPanels, Layout::kDotPanels,
                                           Layout::kNibblePanels, Layout::kScaledNibblePanels}};

// Python's floats are float64, so a model in float32 has such terms wherever it divides sizes.
// Those are let through, as long as no tensor's elements reach them.
bool avoids_float64(const Record& call) {
  static_assert(kMaxTerms <= 64);
  const ExpressionView terms = call.expression;
  uint64_t varying = 0;  // A bit for each term.
  for (size_t i = 0; i < terms.size(); ++i) {
    const Term& term = terms[i];
    bool varies = term.op == ScalarOp::kInput;
    bool is_wide = term.dtype == kF64;
    for (const uint8_t operand : std::span(term.operands).first(info_of(term.op).arity)) {
      varies |= (varying >> operand & 1) != 0;
      is_wide |= terms[operand].dtype == kF64;
    }
    if (is_wide && varies) return false;
    varying |= uint64_t{varies} << i;
  }
  return terms.empty() || terms.back().dtype != kF64;
}

template <class Layer>
bool suits_layer(const Record& call) {
  const Layer op{call};
  const bool has_groups = op.is_quantized && op.scales.sizes[1] > 1;
  if (has_groups && op.weight.layout == Layout::kScaledNibblePanels) return false;
  return avoids_float64(call) && (!has_groups || op.group_size % kGroupMultiple == 0) &&
         (op.is_quantized ||
          (op.weight.dtype == kBF16) == (op.weight.layout == Layout::kDotPanels));
}

template <class Conv>
bool is_stem(const Record& call) {
  const Conv op{call};
  return op.groups == 1 && op.weight.sizes[1] <= kMaxStemChannels && suits_layer<Conv>(call);
}

template <class Conv>
bool is_depthwise(const Record& call) {
  const Conv op{call};
  return op.groups == op.weight.sizes[0] && op.weight.sizes[1] == 1 && suits_layer<Conv>(call);
}

bool requantizes(const Record& call) {
  const auto dequantizes = [](const Term& term) { return term.op == ScalarOp::kDequantize; };
  return call.outputs.front().dtype == kI8 && std::ranges::any_of(call.expression, dequantizes);
}

bool pools_images(const Record& call) { return Op::Pool{call}.x.rank == 4; }

bool suits_scatter(const Record& call) {
  const Op::Scatter op{call};
  return op.combiner == Combiner::kReplace || kReducible.is_met_by(op.out);
}

int64_t serial(const Record& /*call*/, int64_t /*lanes*/) { return 0; }

// For each element, vector or vector of a row of the first input.
template <int kCycles>
int64_t per_element(const Record& call, int64_t /*lanes*/) {
  return kCycles * call.inputs.front().element_count();
}

template <int kCycles>
int64_t per_vector(const Record& call, int64_t lanes) {
  return per_element<kCycles>(call, lanes) / lanes;
}

bool always(const Record& /*call*/) { return true; }

// The kernels for half-width weights sum in more chains the fewer rows they have.
bool has_float32_weight(const Record& call) { return Op::Linear{call}.weight.dtype == kF32; }

// Keys that only a mask hides change the order of a query's sums.
template <class Attention>
bool is_plainly_causal(const Record& call) {
  const Attention op{call};
  return op.causal && op.mask == nullptr;
}

template <class Reduction>
bool finds_extremes(const Record& call) {
  const Combiner combiner = Reduction{call}.combiner;
  return combiner == Combiner::kMax || combiner == Combiner::kMin;
}

template <int kCycles>
int64_t per_row(const Record& call, int64_t lanes) {
  constexpr int64_t kRowLatency = 60;
  const TensorView& x = call.inputs.front();
  const int64_t rows = x.element_count() / std::max<int64_t>(1, x.shape().back());
  return per_vector<kCycles>(call, lanes) + rows * kRowLatency;
}

template <int kCycles, int kResults>
int64_t per_results(const Record& call, int64_t /*lanes*/) {
  return kCycles * call.outputs.front().element_count() / kResults;
}

int64_t copy_cycles(const Record& call, int64_t /*lanes*/) {
  const Op::Copy op{call};
  return op.out.element_count() * size_of(op.out.dtype) / 32;
}

// For a vector of float32.
int64_t term_cycles(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
    case kDiv:
    case kSqrt:
    case kRsqrt: return 3;
    case kExp:
    case kTanh:
    case kErf:
    case kSigmoid:
    case kSilu:
    case kGelu:
    case kGeluTanh: return 8;
    case kPow: return 50;
    case kFloorDivide:
    case kRemainder:
    case kFmod: return 25;
    default: return op > kExp && op <= kErfc ? 25 : 1;  // Those that are estimated in double.
  }
}

int64_t formula_cycles(ExpressionView terms, int64_t elements, int64_t lanes) {
  int64_t cycles = 0;
  for (const Term& term : terms) cycles += term_cycles(term.op) * (size_of(term.dtype) > 4 ? 2 : 1);
  return elements * cycles / lanes;
}

int64_t map_cycles(const Record& call, int64_t lanes) {
  const Op::Map op{call};
  return formula_cycles(op.formula.terms, op.out.element_count(), lanes);
}

int64_t map_reduce_cycles(const Record& call, int64_t lanes) {
  return formula_cycles(call.expression, call.inputs.front().element_count(), lanes) +
         per_vector<2>(call, lanes);
}

// Each result takes a term from about half of the rows, and some scalar work.
int64_t elimination_cycles(const Record& call, int64_t lanes) {
  const TensorView& out = call.outputs.front();
  const int64_t rows = std::min<int64_t>(out.sizes[out.rank - 2], 1 << 16);
  return out.element_count() * (rows / (4 * lanes) + 4);
}

// The multiply-adds, the epilogue, and one pass over the weight.
template <class Layer>
int64_t gemm_cycles(const Record& call, int64_t lanes) {
  const Layer op{call};
  const int64_t depth = op.weight.element_count() / op.weight.sizes[0];
  const int64_t results = op.out.element_count();
  int64_t weights = packed_element_count(op.weight);
  if (op.is_grouped) weights = std::min(weights, results * depth);
  if (!op.is_integer)
    return results * (depth + 8) / (2 * lanes) + weights * size_of(op.weight.dtype) / 32 +
           (op.is_quantized ? weights / 16 : 0);
  // Each group's sum is scaled and added in floats.
  return results * (depth + 24 + 8 * op.scales.sizes[1]) / (4 * lanes) + weights / 16;
}

template <class Sliding>
int64_t window_cycles(const Record& call, int64_t lanes) {
  const Sliding op{call};
  return op.out.element_count() * (op.window.sizes[0] * op.window.sizes[1] / 2 + 2) / lanes;
}

// Packing the right operand costs as much as four more rows.
int64_t matmul_cycles(const Record& call, int64_t lanes) {
  const Op::Matmul op{call};
  const int64_t columns = op.out.shape().back();
  const int64_t products = op.a.element_count() * (columns + lanes) + 4 * op.b.element_count();
  return products / (2 * lanes);
}

template <class Attention>
int64_t attention_cycles(const Record& call, int64_t lanes) {
  const Attention op{call};
  const int64_t keys = std::clamp<int64_t>(op.valid_length, 0, op.k.sizes[2]);
  return op.q.sizes[0] * op.q.sizes[1] * (op.q.sizes[2] + 2) * keys *
         (op.q.sizes[3] + op.v.sizes[3] + 16) / (2 * lanes);
}

// The cost of one time step, because there is a barrier after each.
int64_t recurrence_cycles(const Record& call, int64_t lanes) {
  const Op::Recurrence op{call};
  return (op.out.sizes[1] + 2) * op.weight.element_count() / (2 * lanes);
}

// A binary search among `size`, whose branches are mispredicted half of the time.
int64_t comparison_cycles(int64_t size) {
  return 8 * static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(size)));
}

int64_t sort_cycles(const Record& call, int64_t /*lanes*/) {
  const Op::Sort op{call};
  return 2 * op.x.element_count() + op.out.element_count() * comparison_cycles(op.count);
}

int64_t search_cycles(const Record& call, int64_t /*lanes*/) {
  const Op::Search op{call};
  return op.out.element_count() * comparison_cycles(op.sorted.shape().back());
}

int64_t bag_cycles(const Record& call, int64_t lanes) {
  const Op::Bag op{call};
  return (op.positions.sizes[0] + op.out.sizes[0]) * (op.out.sizes[1] / lanes + 4);
}

int64_t resample_cycles(const Record& call, int64_t lanes) {
  const Op::Resample op{call};
  const int64_t taps = std::min<int64_t>(op.columns.sizes[1], 1024);
  return op.out.element_count() * (taps + 4) / lanes;
}

int64_t grid_sample_cycles(const Record& call, int64_t lanes) {
  const Op::GridSample op{call};
  return op.points.element_count() * taps_of(op.interpolation) * (op.out.sizes[2] / lanes + 2);
}

constexpr Row kTable[] = {
#define RUSHLIGHT_VECTOR_KERNEL(kernel, of, ...) {.name = #kernel, .op = #of, __VA_ARGS__},
#define RUSHLIGHT_SCALAR_KERNEL RUSHLIGHT_VECTOR_KERNEL
#include "format/cpu_kernels.inc"
};

}  // namespace

bool Demand::is_met_by(const TensorView& tensor) const {
  if (!dtypes.allows(tensor.dtype) || !layouts.allows(tensor.layout)) return false;
  if (unit == Unit::kChannels && tensor.rank != 4) return false;
  const int dim = unit_dim(tensor.rank);
  return dim < 0 || tensor.strides[dim] == 1 || tensor.sizes[dim] == 1 ||
         tensor.element_count() == 0;
}

[[gnu::flatten]] bool Row::accepts(const Record& call) const {
  for (size_t i = 0; i < std::min(inputs.size(), call.inputs.size()); ++i) {
    if (!inputs[i].is_met_by(call.inputs[i])) return false;
  }
  return output.is_met_by(call.outputs.front()) && (suits == nullptr || suits(call));
}

std::span<const Row> rows() { return kTable; }

}  // namespace rushlight::cpu_kernel
