// Every weight of a model passes through these loops, so they work on four at a time.
#include "compiler/quantize/rounding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "format/panels.h"

namespace rushlight {
namespace {

using Floats = float __attribute__((vector_size(16)));
using Words = int32_t __attribute__((vector_size(16)));
constexpr size_t kLanes = 4;

// Below this a reciprocal could overflow, and the weights are as good as zero.
constexpr float kSmallestScale = 0x1p-120F;

// With zeros beyond the end.
Floats load_at(std::span<const float> values, size_t start) {
  Floats lanes = {};
  if (start + kLanes <= values.size()) {
    std::memcpy(&lanes, &values[start], sizeof(lanes));
  } else {
    for (size_t i = start; i < values.size(); ++i) lanes[i - start] = values[i];
  }
  return lanes;
}

Floats nearest_within(Floats x, float low, float high) {
  constexpr float kRounder = 0x1.8p23F;  // Its last bit is worth 1.
  const Floats floor = Floats() + low;
  const Floats ceiling = Floats() + high;
  x = x > floor ? x : floor;
  return ((x < ceiling ? x : ceiling) + kRounder) - kRounder;
}

float reciprocal_of(float scale) { return std::abs(scale) < kSmallestScale / 16 ? 0 : 1 / scale; }

// Of the multipliers near those that take the group's extreme to -8 or to 7.
int8_t best_multiplier(std::span<const float> values, float reciprocal) {
  const float extreme =
      std::ranges::max(values, {}, [](float x) { return std::abs(x); }) * reciprocal;
  const Floats near = Floats() + std::abs(extreme) / 8;
  const float sign = std::copysign(1.0F, extreme);
  const std::array candidates = {
      nearest_within(near + Floats{0, -1, 1, -2}, 1, kMaxMultiplier) * -sign,
      nearest_within(near + Floats{1, 0, 2, -1}, 1, kMaxMultiplier) * sign};
  float least = INFINITY, best = 1;
  for (const Floats multipliers : candidates) {
    const Floats factors = reciprocal / multipliers;
    Floats squares = {};
    for (const float value : values) {
      const Floats error = value * factors - nearest_within(value * factors, -8, 7);
      squares += error * error;
    }
    squares *= multipliers * multipliers;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if (squares[lane] >= least) continue;
      least = squares[lane];
      best = multipliers[lane];
    }
  }
  return static_cast<int8_t>(best);
}

// The rounding errors of some weights, in units of the scale.
struct RoundingErrors {
  std::span<float> errors;
  int8_t* integers;

  RoundingErrors part(size_t start, size_t count) const {
    return {errors.subspan(start, count), integers + start};
  }
  float sum() const { return std::reduce(errors.begin(), errors.end()); }

  // Re-rounds the weight that is nearest to its next integer in `direction`, which is 1 or -1.
  void move_one(int direction) const {
    const auto at =
        (direction > 0 ? std::ranges::max_element(errors) : std::ranges::min_element(errors)) -
        errors.begin();
    if (integers[at] == direction * INT8_MAX) return;
    integers[at] = static_cast<int8_t>(integers[at] + direction);
    errors[at] -= static_cast<float>(direction);
  }
};

}  // namespace

float largest_magnitude(std::span<const float> values) {
  // As integers, magnitudes keep their order and NaNs come last.
  Words largest = {};
  for (size_t i = 0; i < values.size(); i += kLanes) {
    const Words bits = std::bit_cast<Words>(load_at(values, i)) & INT32_MAX;
    largest = bits > largest ? bits : largest;
  }
  return std::bit_cast<float>(std::max({largest[0], largest[1], largest[2], largest[3]}));
}

template <bool kMayBeNegative>
float best_4_bit_scale(std::span<const float> values) {
  // The candidate levels for the value of largest magnitude. Each lane evaluates one.
  static constexpr std::array<Floats, 4> kCandidates = {{{-8, -7, -7.33F, -7.67F},
                                                         {-8.33F, -8.67F, -9, -9.5F},
                                                         {-10, -11, -6.67F, -6.33F},
                                                         {6.67F, 7, 7.33F, 7.67F}}};
  const float extreme = std::ranges::max(values, {}, [](float x) { return std::abs(x); });
  if (std::abs(extreme) < kSmallestScale) return 0;

  std::array<Floats, kCandidates.size()> products = {};
  std::array<Floats, kCandidates.size()> squares = {};
  const float reciprocal = 1 / extreme;
  for (const float value : values) {
    const float x = value * reciprocal;
#pragma GCC unroll 4
    for (size_t i = 0; i < kCandidates.size(); ++i) {
      const Floats integers = nearest_within(x * kCandidates[i], -8, 7);
      products[i] += integers * x;
      squares[i] += integers * integers;
    }
  }
  // For given integers the best scale is products / squares, and it lowers the squared error by
  // products times that scale.
  float best_gain = 0;
  float best_scale = 0;
  for (size_t i = 0; i < kCandidates.size(); ++i) {
    const Floats scales = products[i] / squares[i];
    const Floats gains = scales * products[i];
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if (gains[lane] <= best_gain || (!kMayBeNegative && scales[lane] * extreme < 0)) continue;
      best_gain = gains[lane];
      best_scale = scales[lane];
    }
  }
  return best_scale * extreme;
}

template float best_4_bit_scale<false>(std::span<const float> values);
template float best_4_bit_scale<true>(std::span<const float> values);

float best_multipliers(std::span<const float> row, int8_t* multipliers) {
  // The largest weight is clipped a little, which leaves finer multipliers to the other groups.
  constexpr float kLargestLevel = 8.3F;
  const float scale = largest_magnitude(row) / (kMaxMultiplier * kLargestLevel);
  for (size_t first = 0; first < row.size(); first += kScaledGroup) {
    *multipliers++ =
        best_multiplier(row.subspan(first, std::min<size_t>(kScaledGroup, row.size() - first)),
                        reciprocal_of(scale));
  }
  return scale;
}

void round_to_integers(std::span<const float> values, float scale, int low, int high,
                       int8_t* integers) {
  const float reciprocal = reciprocal_of(scale);
  for (size_t i = 0; i < values.size(); i += kLanes) {
    const Floats nearest = nearest_within(load_at(values, i) * reciprocal, static_cast<float>(low),
                                          static_cast<float>(high));
    const Words whole = __builtin_convertvector(nearest, Words);
    for (size_t lane = 0; lane < kLanes && i + lane < values.size(); ++lane) {
      integers[i + lane] = static_cast<int8_t>(whole[lane]);
    }
  }
}

int8_t nearest_integer(float value, float scale, int low, int high) {
  const Floats nearest = nearest_within(Floats() + value * reciprocal_of(scale),
                                        static_cast<float>(low), static_cast<float>(high));
  return static_cast<int8_t>(nearest[0]);
}

void balance_errors(std::span<const float> values, float scale, int64_t taps, int8_t* integers) {
  const float reciprocal = reciprocal_of(scale);
  std::vector<float> errors(values.size());
  for (size_t i = 0; i < values.size(); ++i) errors[i] = values[i] * reciprocal - integers[i];
  const RoundingErrors all = {errors, integers};
  const auto length = static_cast<size_t>(taps);
  for (size_t start = 0; length > 1 && start < errors.size(); start += length) {
    const RoundingErrors run = all.part(start, length);
    const float sum = run.sum();
    for (float rest = std::abs(sum); rest > 0.5F; rest -= 1) run.move_one(sum > 0 ? 1 : -1);
  }

  const float total = all.sum();
  const int direction = total > 0 ? 1 : -1;
  const auto count = static_cast<size_t>(std::lround(std::abs(total)));
  // The runs' sums spread evenly up to a half, so about three times enough lie above this.
  const float cutoff =
      0.5F - static_cast<float>((3 * count + 4) * length) / static_cast<float>(errors.size());
  std::vector<std::pair<float, size_t>> leaning;
  for (size_t start = 0; start < errors.size(); start += length) {
    const float lean = (length == 1 ? errors[start] : all.part(start, length).sum()) * direction;
    if (lean > std::max(cutoff, 0.0F)) leaning.emplace_back(-lean, start);
  }
  std::ranges::sort(leaning);
  leaning.resize(std::min(leaning.size(), count));
  for (const auto& [lean, start] : leaning) all.part(start, length).move_one(direction);
}

}  // namespace rushlight
