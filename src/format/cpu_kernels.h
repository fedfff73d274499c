// The tuned CPU kernels, as rows: each names its op, what it demands of a call, and its cost. The
// compiler picks from these rows, and the runtime checks every call against them.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "format/operands.h"

namespace rushlight::cpu_kernel {

/// A stem has at most this many input channels.
inline constexpr int kMaxStemChannels = 4;
/// With more than one group of scales, the group size is a multiple of this.
inline constexpr int kGroupMultiple = 8;
/// In the kernels that say so, up to this many tokens that extend a cache get, bit for bit, what
/// each would get alone. Speculative decoding relies on that.
inline constexpr int kIndependentRows = 8;

/// A set of dtypes or of layouts. The empty set stands for no demand.
template <class Enum>
class AnyOf {
 public:
  constexpr AnyOf(std::initializer_list<Enum> members = {}) {
    for (const Enum member : members) bits_ |= 1U << static_cast<int>(member);
  }
  constexpr bool lists(Enum member) const { return (bits_ >> static_cast<int>(member) & 1) != 0; }
  constexpr bool allows(Enum member) const { return bits_ == 0 || lists(member); }

 private:
  uint16_t bits_ = 0;
};

/// The dimension that must have a stride of 1. Other strides may be anything, even 0 or negative.
enum class Unit : uint8_t {
  kNone,
  kLast,
  kChannels,  ///< Dimension 1 of a tensor that must have rank 4.
};

/// What a kernel demands of one tensor, beyond its op's contract.
struct Demand {
  AnyOf<DType> dtypes;
  Unit unit = Unit::kNone;
  AnyOf<Layout> layouts;

  /// Or -1.
  int unit_dim(int rank) const {
    return unit == Unit::kLast ? rank - 1 : unit == Unit::kChannels ? 1 : -1;
  }
  bool is_met_by(const TensorView& tensor) const;
};

struct Row {
  /// In files and in profiles.
  std::string_view name;
  std::string_view op;
  /// For the leading inputs, and for the first output.
  std::array<Demand, 6> inputs;
  Demand output;
  /// The demands that concern several operands. The compiler asks this at the example sizes, so it
  /// may depend only on what cannot vary.
  bool (*suits)(const Record& call) = nullptr;
  /// A rough time on one core whose vectors hold `lanes` floats. It decides whether threads share
  /// the call.
  int64_t (*cycles)(const Record& call, int64_t lanes) = nullptr;
  /// Unless null, whether kIndependentRows holds for a call. As `suits`, it may not look at sizes.
  bool (*has_independent_rows)(const Record& call) = nullptr;

  /// For a call that keeps its op's contract.
  bool accepts(const Record& call) const;
};

/// The rows of cpu_kernels.inc, in order.
std::span<const Row> rows();

}  // namespace rushlight::cpu_kernel
