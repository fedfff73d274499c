#include "runtime/cpu/elementwise/post_op_chain.h"

#include "format/quantization.h"
#include "runtime/cpu/elementwise/activation.h"

RUSHLIGHT_BEGIN_ISA

std::optional<QuantParams> conversion_in(ExpressionView terms, const Term& term, ScalarOp op) {
  if (term.op != op) return std::nullopt;
  const QuantParams conversion = {constant_in(terms[term.operands[1]]),
                                  constant_in(terms[term.operands[2]])};
  const bool is_sound = std::isfinite(conversion.factor) && conversion.factor > 0 &&
                        quantized(0, 1, conversion.zero_point) == conversion.zero_point;
  return is_sound ? std::optional(conversion) : std::nullopt;
}

namespace {

struct Match {
  ChainLink link;
  const Term* x;
  float high = INFINITY;  // A clamp's upper bound, which follows the link.
};

std::optional<Match> match_link(ExpressionView terms, const Term& term, const ChainPlanes& planes,
                                bool gives_int8) {
  using enum ChainLink::Op;
  if (term.dtype != DType::kF32) return std::nullopt;
  const auto operand = [&](int i) { return &terms[term.operands[i]]; };
  if (term.op == ScalarOp::kSilu && gives_int8) return Match{{kSilu, 0, 1}, operand(0)};
  if (term.op == ScalarOp::kMul && !std::isnan(constant_in(*operand(1))))
    return Match{{kScale, 0, constant_in(*operand(1))}, operand(0)};
  for (int side = 1; side >= 0 && (term.op == ScalarOp::kAdd || term.op == ScalarOp::kMul);
       --side) {
    const std::optional<ChainInput> other = PostOpChain::input_of(terms, *operand(side), planes);
    if (other && !other->from_int8)
      return Match{{term.op == ScalarOp::kAdd ? kAdd : kMultiply, other->plane}, operand(1 - side)};
    if (other && term.op == ScalarOp::kAdd) {
      const auto [scale, zero_point] = *other->from_int8;
      return Match{{kAddInt8, other->plane, scale, zero_point}, operand(1 - side)};
    }
  }
  const auto [kind, x, low, high, slopes] = match_activation(terms, term);
  if (kind == Activation::kNone || (kind == Activation::kHardswish && !gives_int8))
    return std::nullopt;
  if (kind == Activation::kClamp) return Match{{kAtLeast, 0, low}, x, high};
  if (kind == Activation::kHardswish) return Match{{kHardswish, 0, 1}, x};
  if (slopes == nullptr) return Match{{kLeaky, 0, low}, x};
  const std::optional<ChainInput> input = PostOpChain::input_of(terms, *slopes, planes);
  if (!input || (planes.per_column >> input->plane & 1) == 0) return std::nullopt;
  return Match{{kLeaky, input->plane}, x};
}

}  // namespace

std::optional<ChainInput> PostOpChain::input_of(ExpressionView terms, const Term& term,
                                                const ChainPlanes& planes) {
  const std::optional<QuantParams> from_int8 = conversion_in(terms, term, ScalarOp::kDequantize);
  const Term& input = from_int8 ? terms[term.operands[0]] : term;
  if (input.op != ScalarOp::kInput || input.dtype != (from_int8 ? DType::kI8 : DType::kF32))
    return std::nullopt;
  const int plane = planes.first_input + static_cast<int>(input.immediate.integer());
  if ((planes.dense >> plane & 1) == 0) return std::nullopt;
  return ChainInput{plane, from_int8};
}

PostOpChain::PostOpChain(ExpressionView terms, const Term& result, const ChainPlanes& planes)
    : source_(&result) {
  using enum ChainLink::Op;
  const auto prepend = [&](const ChainLink& link) { links_[--first_] = link; };
  if (const auto to_int8 = conversion_in(terms, result, ScalarOp::kQuantize)) {
    zero_point_ = static_cast<int16_t>(to_int8->zero_point);
    source_ = &terms[result.operands[0]];
    prepend({kAtMost, 0, kLargestLevel});
    if (to_int8->factor != 1) prepend({kScale, 0, to_int8->factor});
  }
  while (first_ >= 2) {
    std::optional<Match> match = match_link(terms, *source_, planes, gives_int8());
    if (!match) break;
    if (match->link.op == kHardswish || match->link.op == kSilu) {
      const ChainLink& next = links_[first_];
      if (next.op == kScale && next.a > 0x1p-20F && next.a < 0x1p20F) {
        match->link.a = match->link.op == kSilu ? 1 / next.a : next.a;
        ++first_;
      }
    }
    if (match->high < INFINITY) prepend({kAtMost, 0, match->high});
    if (match->link.op != kAtLeast || match->link.a > -INFINITY) prepend(match->link);
    source_ = match->x;
  }
}

int PostOpChain::take_first(ChainLink::Op op, uint32_t per_column) {
  if (first_ == end_ || links_[first_].op != op || (per_column >> links_[first_].plane & 1) == 0)
    return 0;
  return links_[first_++].plane;
}

void PostOpChain::assume(float bound, const float* largest) {
  if (!gives_int8()) return;
  for (const ChainLink& link : std::span(links_ + first_, links_ + end_ - 1)) {
    using enum ChainLink::Op;
    const float other = link.plane != 0 ? largest[link.plane] : std::abs(link.a);
    if (link.op == kAddInt8) bound += 255 * link.a;
    if (link.op == kAdd || link.op == kAtLeast || link.op == kAtMost) bound += other;
    if (link.op == kMultiply || link.op == kScale || link.op == kHardswish) bound *= other;
    if (link.op == kSilu) bound /= other;
    if (link.op == kLeaky) bound *= 1 + other;
  }
  if (bound < kLargestLevel) --end_;
}

RUSHLIGHT_END_ISA
