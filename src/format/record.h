// A kernel call as a file stores it: plain lists, whose meaning format/operands.h gives.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "format/attributes.h"
#include "format/expression.h"

namespace rushlight {

/// The runtime has TensorViews and int64s here. The compiler has placements and symbolic integers.
template <class T, class I>
struct BasicRecord {
  std::span<const T> inputs;
  std::span<const T> outputs;
  std::span<const I> integers;
  std::span<const double> reals;
  ExpressionView expression;
};

using Record = BasicRecord<TensorView, int64_t>;

inline std::span<const int64_t> sizes_of(const TensorView& tensor) { return tensor.shape(); }

/// Hands out a record's entries in order. The names are for readers of graph nodes. A record may be
/// forged, so an entry that is missing reads as empty or zero, and `is_exact` becomes false.
template <class T, class I>
class RecordReader {
 public:
  using Tensor = const T&;
  using Optional = const T*;
  using Tensors = std::span<const T>;
  using Integer = I;
  using Integers = std::span<const I>;

  RecordReader(const BasicRecord<T, I>& record) : rest_(record) {}

  Tensor input() { return next(rest_.inputs); }
  Tensor input_if(bool is_present) { return is_present ? input() : kAbsent<T>; }
  Optional optional_input() { return rest_.inputs.empty() ? nullptr : &input(); }
  Tensors other_inputs() { return take(rest_.inputs, rest_.inputs.size()); }
  Tensor output() { return next(rest_.outputs); }
  /// In a graph this is the first input. A kernel gets it as its output, which it changes in place.
  Tensor updated() { return output(); }

  Integer integer(std::string_view /*name*/) { return next(rest_.integers); }
  /// An integer that is known when compiling.
  int64_t constant(std::string_view name) {
    if constexpr (std::is_integral_v<I>) {
      return integer(name);
    } else {
      return integer(name).value();
    }
  }
  bool flag(std::string_view name) { return integer(name) != 0; }
  /// A last integer, which the files of earlier releases lack.
  bool optional_flag(std::string_view name) { return !rest_.integers.empty() && flag(name); }
  Combiner combiner() { return static_cast<Combiner>(constant("combiner")); }
  Integers integers(std::string_view /*name*/, size_t count) { return take(rest_.integers, count); }
  Integers other_integers(std::string_view name) { return integers(name, rest_.integers.size()); }
  double real(std::string_view /*name*/) { return next(rest_.reals); }
  ExpressionView expression() { return take(rest_.expression, rest_.expression.size()); }

  /// The sizes after the batch and the channels.
  static Integers spatial_sizes(Tensor tensor) {
    const Integers sizes = sizes_of(tensor);
    return sizes.subspan(std::min<size_t>(2, sizes.size()));
  }

  /// Whether all that was read was there, and nothing but reals is left.
  bool is_exact() const {
    return !is_short_ && rest_.inputs.empty() && rest_.outputs.empty() && rest_.integers.empty() &&
           rest_.expression.empty();
  }

 private:
  template <class Entry>
  static inline const Entry kAbsent{};

  template <class Entry>
  std::span<const Entry> take(std::span<const Entry>& list, size_t count) {
    is_short_ |= count > list.size();
    const std::span<const Entry> taken = list.first(std::min(count, list.size()));
    list = list.subspan(taken.size());
    return taken;
  }

  template <class Entry>
  const Entry& next(std::span<const Entry>& list) {
    const std::span<const Entry> taken = take(list, 1);
    return taken.empty() ? kAbsent<Entry> : taken[0];
  }

  BasicRecord<T, I> rest_;
  bool is_short_ = false;
};

}  // namespace rushlight
