#include "runtime/window.h"

namespace rushlight {
namespace {

Window window_of(std::span<const int64_t> sizes, std::span<const int64_t> integers) {
  const auto list = [&](size_t i) { return integers.subspan(i * sizes.size(), sizes.size()); };
  return {sizes, list(0), list(1), list(2), list(3)};
}

}  // namespace

ConvAttributes conv_attributes(const Call& call) {
  const auto sizes = call.inputs[1].shape().subspan(2);
  const auto rest = call.integers.subspan(4 * sizes.size());
  return {window_of(sizes, call.integers), rest[0], rest.subspan(1)};
}

PoolAttributes pool_attributes(const Call& call) {
  const auto axes = static_cast<size_t>(call.inputs[0].rank - 2);
  const auto rest = call.integers.subspan(5 * axes);
  return {window_of(call.integers.subspan(4 * axes, axes), call.integers),
          static_cast<Combiner>(rest[0]), rest[2] != 0, rest[3]};
}

}  // namespace rushlight
