#include "compiler/backends/npu/target.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "compiler/interchange/tflite/tflite.h"
#include "compiler/quantize/weights.h"
#include "support/error.h"

namespace rushlight::npu {
namespace {

using network::FusedOp;
using U = const FusedOp&;

int64_t largest(const Shape& sizes) { return std::ranges::max(values_of(sizes)); }
int64_t count_of(const Shape& shape) { return product(shape).value(); }
int64_t stride_of(U x) { return largest(x.op.params.strides); }
bool is_depthwise(U x) { return x.op.groups > 1; }

constexpr Quantity kRank = {
    "rank", [](U x) -> int64_t { return std::max<size_t>(x.result.rank(), x.shape_of(0).size()); }};
constexpr Quantity kWindow = {"window size", [](U x) { return largest(x.op.window); }};
constexpr Quantity kWindowHeight = {"window height", [](U x) { return x.op.window[0].value(); }};
constexpr Quantity kWindowArea = {"window area", [](U x) { return count_of(x.op.window); }};
constexpr Quantity kPaddedWindow = {
    "window size with padding left out", [](U x) {
      const bool leaves_out = !x.op.counts_padding && x.op.params.pads_before != Shape{0, 0};
      return leaves_out ? largest(x.op.window) : 0;
    }};
constexpr Quantity kStride = {"stride", stride_of};
constexpr Quantity kSpecialStride = {
    "stride when depthwise or dilated",
    [](U x) { return is_depthwise(x) || largest(x.op.params.dilations) > 1 ? stride_of(x) : 0; }};
constexpr Quantity kPaddedStride = {
    "stride when padded", [](U x) { return tflite::has_padding(x.op) ? stride_of(x) : 0; }};
constexpr Quantity kDilation = {"dilation", [](U x) { return largest(x.op.params.dilations); }};
constexpr Quantity kMultiplier = {
    "depthwise multiplier",
    [](U x) { return is_depthwise(x) ? x.shape_of(1)[0].value() / x.op.groups : 0; }};
constexpr Quantity kFilter = {
    "filter size", [](U x) { return count_of(x.shape_of(1)) / x.shape_of(1)[0].value(); }};
// An i.MX RT700's NPU has 8 multipliers, and takes that many channels at a time.
constexpr Quantity kPaddedFilter = {
    "filter size with channels rounded up to 8",
    [](U x) { return count_of(x.op.window) * round_up<int64_t>(x.shape_of(1)[1].value(), 8); }};
constexpr Quantity kWeightScales = {
    "number of weight scales", [](U x) -> int64_t {
      const ConstantPtr& given = x.inputs[1].tensor.scales;
      const std::vector<float> scales =
          given != nullptr ? elements_of<float>(*in_float32(given)) : std::vector{1.0F};
      return std::ranges::count(scales, scales[0]) == std::ssize(scales) ? 1 : std::ssize(scales);
    }};
constexpr Quantity kBroadcasts = {"number of broadcast operands", [](U x) -> int64_t {
                                    return std::ranges::count_if(x.inputs, [&](auto& input) {
                                      return input.tensor.type.shape != x.result.shape();
                                    });
                                  }};
constexpr Quantity kRowLength = {"row length", [](U x) { return x.result.size(-1).value(); }};
constexpr Quantity kRows = {
    "number of rows", [](U x) { return count_of(x.result.shape()) / x.result.size(-1).value(); }};
constexpr Quantity kElements = {"number of elements",
                                [](U x) { return count_of(x.result.shape()); }};
constexpr Quantity kBatch = {"batch size", [](U x) { return x.shape_of(0)[0].value(); }};
constexpr Quantity kReduced = {"reduced size",
                               [](U x) { return largest(permuted(x.shape_of(0), x.op.dims)); }};

constexpr std::string_view kOperators =
    "abs,add,average pool,clamp,concat,conv,convert,exp,hardswish,linear,max pool,maximum,mean,"
    "minimum,mul,pad,reshape,sigmoid,slice,softmax,sub,tanh,transpose";
constexpr std::string_view kBinary = "add,maximum,minimum,mul,sub";
constexpr std::string_view kPools = "average pool,max pool";

// From what ExecuTorch's NXP backend checks; NXP's converter has not been asked.
constexpr Limit kNeutronLimits[] = {
    {"", &kRank, 4},
    {"conv", &kWindow, 4096},
    {"conv", &kStride, 4096},
    {"conv", &kDilation, 4096},
    {"conv", &kPaddedFilter, 65535},
    {"linear", &kWeightScales, 1},
    {kPools, &kStride, 4096},
    {"average pool", &kWindow, 4096},
    {kBinary, &kBroadcasts, 1},
    {"softmax", &kRowLength, 2040},
    {"softmax", &kRows, 4096},
    {"softmax", &kElements, 524288},
};

// From Vela's report of the operators that it supports.
constexpr Limit kEthosLimits[] = {
    {"", &kRank, 4},
    {"conv", &kSpecialStride, 3},
    {"average pool,conv", &kPaddedStride, 3},
    {"conv", &kMultiplier, 1},
    {"conv,linear", &kFilter, 65535},
    {kPools, &kWindowHeight, 256},
    {kPools, &kWindowArea, 65536},
    {"average pool", &kPaddedWindow, 8},
    {kBinary, &kBroadcasts, 1},
    {"mean", &kBatch, 1},
    {"mean", &kReduced, 4095},
    {"softmax", &kRows, 65535},
};

constexpr Target kTargets[] = {
    {"imxrt700", Vendor::kNxp, kOperators, kNeutronLimits, true},
    {"ethos-u55-128", Vendor::kArm, kOperators, kEthosLimits},
    {"ethos-u65-256", Vendor::kArm, kOperators, kEthosLimits},
};

bool lists(std::string_view operators, std::string_view name) {
  return fmt::format(",{},", operators).find(fmt::format(",{},", name)) != std::string::npos;
}

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

const Target& find_target(std::string_view name) {
  std::string names;
  for (const Target& target : kTargets) {
    if (target.name == name || name.empty()) return target;
    names += fmt::format("{}'{}'", names.empty() ? "" : " or ", target.name);
  }
  fail("target: expected {}, found '{}'", names, name);
}

bool shares_qparams(const Target& target, const network::Op& op) {
  return tflite::shares_qparams(op) ||
         (target.mean_shares_qparams && op.kind == network::Kind::kMean);
}

std::string why_unsupported(const Target& target, const FusedOp& fused) {
  const std::string name = name_of(fused.op);
  if (!lists(target.operators, name)) return fmt::format("{} has no {}", target.name, name);
  if (fused.result.rank() == 0) return "its result has no dimensions";
  // An op beyond a limit was never given matching scales, so the limit is the cause to report.
  FusedOp in_floats = fused;
  in_floats.qparams.reset();
  if (std::string reason = tflite::why_unsupported(in_floats); !reason.empty()) return reason;
  for (const auto& [operators, quantity, most] : target.limits) {
    if (!operators.empty() && !lists(operators, name)) continue;
    if (const int64_t found = quantity->of(fused); found > most)
      return fmt::format("the {} of this {} is {}, and {} takes at most {}", quantity->name, name,
                         found, target.name, most);
  }
  const bool differs = fused.qparams && fused.inputs[0].tensor.qparams != fused.qparams;
  return shares_qparams(target, fused.op) && differs
             ? "its operand and its result are on different scales"
             : tflite::why_unsupported(fused);
}

}  // namespace rushlight::npu
