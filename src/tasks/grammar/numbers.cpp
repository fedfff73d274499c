#include "tasks/grammar/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "tasks/grammar/pattern.h"
#include "tasks/grammar/regular.h"

namespace rushlight::tasks {
namespace {

// Magnitudes without an exponent that are above `bound`, or equal to it.
Expr magnitudes_above(Grammar& grammar, std::string_view bound, bool or_equal) {
  const Expr digit = grammar.bytes('0', '9');
  const Expr digits = grammar.repeat(digit);
  const Expr point = grammar.literal(".");
  const Expr any_fraction = grammar.optional(grammar.sequence(point, digits));
  const size_t whole = std::min(bound.find('.'), bound.size());
  // What may follow the bound's own digits. Then, from its last digit to its first, what may
  // follow those before that one.
  Expr rest = or_equal ? digits : grammar.sequence({digits, grammar.bytes('1', '9'), digits});
  if (whole == bound.size()) rest = or_equal ? any_fraction : grammar.sequence(point, rest);
  for (size_t at = bound.size(); at-- > 0;) {
    rest = grammar.sequence(grammar.literal(bound.substr(at, 1)), rest);
    if (at == whole) continue;
    const Expr any_rest =
        at > whole
            ? digits
            : grammar.sequence(grammar.repeat(digit, whole - at - 1, whole - at - 1), any_fraction);
    rest = grammar.choice({rest, grammar.sequence(grammar.bytes(bound[at] + 1, '9'), any_rest)});
  }
  return grammar.choice({rest, grammar.sequence(grammar.repeat(digit, whole + 1), any_fraction)});
}

// The text of the outermost number that the bound allows. A text just inside an exclusive bound
// could be read as the bound itself, so that becomes the next double.
std::string inclusive_text(const NumberBound& bound) {
  const double value = bound.value.real();
  const bool is_huge = std::abs(value) >= 0x1p63;  // It may have been rounded outwards.
  if (bound.value.kind() == JsonValue::Kind::kInteger) {
    if (!bound.is_exclusive) return bound.value.dump();
    if (std::abs(value) >= 0x1p53 && !is_huge)
      return std::to_string(bound.value.integer() + (bound.is_upper ? -1 : 1));
  }
  if (!bound.is_exclusive && !is_huge) return decimal_text(value);
  const double next = std::nextafter(value, bound.is_upper ? -INFINITY : INFINITY);
  return decimal_text(std::isfinite(next) ? next : value);
}

// Each state is a remainder.
Expr multiples_of(Grammar& grammar, uint32_t factor) {
  std::vector<DfaState> states(factor);
  states[0].accepts = true;
  for (size_t at = 0; at < factor; ++at) {
    for (uint8_t digit = '0'; digit <= '9'; ++digit)
      states[at].edges.push_back({digit, digit, ((at * 10) + digit - '0') % factor});
  }
  return from_dfa(grammar, states);
}

}  // namespace

std::string decimal_text(double value) {
  if (value == 0) return "0";
  std::array<char, 400> text{};
  return {
      text.data(),
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed).ptr};
}

Expr numbers_within(Grammar& grammar, bool has_fractions, std::span<const NumberBound> bounds,
                    std::span<const uint32_t> factors) {
  const auto pattern = [&](std::string_view text) {
    return texts_matching(grammar, text, Escaping::kNone);
  };
  const Expr minus = grammar.literal("-");
  if (bounds.empty() && factors.empty()) {
    return grammar.sequence(
        {grammar.optional(minus), pattern(R"(^(0|[1-9]\d{0,17})$)"),
         has_fractions ? pattern(R"(^(\.\d{1,20})?([eE][+-]?\d{1,2})?$)") : kEmpty});
  }
  // Fractions stay below 2^53, where rounding cannot take them past an integer.
  Expr positive =
      grammar.choice({pattern(R"(^(0|[1-9]\d{0,18})$)"),
                      has_fractions ? pattern(R"(^(0|[1-9]\d{0,14})\.\d{1,20}$)") : kNothing});
  Expr negative = intersect(grammar, positive, magnitudes_above(grammar, "0", false));
  for (const NumberBound& bound : bounds) {
    const std::string text = inclusive_text(bound);
    const bool is_negative = text[0] == '-';
    const std::string_view magnitude = std::string_view(text).substr(is_negative ? 1 : 0);
    Expr& same_sign = is_negative ? negative : positive;
    if (bound.is_upper == is_negative) {
      same_sign = intersect(grammar, same_sign, magnitudes_above(grammar, magnitude, true));
      (is_negative ? positive : negative) = kNothing;
    } else {
      same_sign = subtract(grammar, same_sign, magnitudes_above(grammar, magnitude, false));
    }
  }
  for (const uint32_t factor : factors) {
    // Some validators divide in doubles.
    const Expr exact = pattern(R"(^\d{1,15}$)");
    const Expr multiples = intersect(grammar, exact, multiples_of(grammar, factor));
    for (Expr* side : {&positive, &negative}) *side = intersect(grammar, *side, multiples);
  }
  return grammar.choice({positive, grammar.sequence(minus, negative)});
}

}  // namespace rushlight::tasks
