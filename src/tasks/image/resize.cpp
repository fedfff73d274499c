#include "tasks/image/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace rushlight::tasks {
namespace {

/// Weights are padded with zeros to whole vectors of this many, so lines need as much slack.
constexpr int64_t kLanes = 8;
constexpr int kPillowBits = 22;

bool is_pillows(ResizeArithmetic arithmetic) {
  return arithmetic == ResizeArithmetic::kPillow || arithmetic == ResizeArithmetic::kPillow12;
}

double radius_of(ResizeFilter filter) {
  if (filter == ResizeFilter::kBilinear) return 1;
  return filter == ResizeFilter::kBicubic ? 2 : 3;
}

double response(ResizeFilter filter, double distance) {
  const double x = std::abs(distance);
  if (x >= radius_of(filter)) return 0;
  if (filter == ResizeFilter::kBilinear) return 1 - x;
  if (filter == ResizeFilter::kBicubic)  // Keys' cubic, with a = -0.5.
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
  const auto sinc = [](double t) { return t == 0 ? 1 : std::sin(t) / t; };
  return sinc(std::numbers::pi * x) * sinc(std::numbers::pi * x / 3);
}

/// For each kept pixel of one axis, the weights of the source pixels that it is made of.
struct Taps {
  /// Where the first of them lies in the result, after any padding.
  int64_t offset = 0;
  /// The source pixels that they read.
  int64_t begin = 0, end = 0;
  /// The first source pixel of each, counted from `begin`.
  std::vector<int64_t> starts;
  /// How many weights each has.
  int64_t length = 0;
  std::vector<double> weights;
  /// Over the whole axis, kept or not.
  double largest = 0;
};

/// Gives the window of each resized pixel in turn.
class Windows {
 public:
  Windows(int64_t from, int64_t to, const Resizing& resizing)
      : from_(from),
        filter_(from == to ? ResizeFilter::kNearest : resizing.filter),
        is_pillow_(is_pillows(resizing.arithmetic)),
        scale_(static_cast<double>(from) / static_cast<double>(to)),
        stretch_(std::max(scale_, 1.0)),
        support_(filter_ == ResizeFilter::kNearest ? 0 : radius_of(filter_) * stretch_),
        running_centre_(scale_ / 2) {}

  int64_t longest() const { return std::min(from_, static_cast<int64_t>(2 * support_) + 1); }

  /// Returns its first source pixel.
  int64_t next(std::vector<double>& weights) {
    const double position = static_cast<double>(index_++) + 0.5;
    weights.clear();
    if (filter_ == ResizeFilter::kNearest) {
      weights.push_back(1);
      return std::min(nearest(position), from_ - 1);
    }
    const double centre = scale_ * position;
    const int64_t begin = std::max<int64_t>(static_cast<int64_t>(centre + 0.5 - support_), 0);
    const int64_t end = std::min(static_cast<int64_t>(centre + 0.5 + support_), from_);
    double total = 0;
    for (int64_t i = begin; i < std::min(end, begin + longest()); ++i) {
      const double distance = (static_cast<double>(i) - centre + 0.5) / stretch_;
      total += weights.emplace_back(response(filter_, distance));
    }
    for (double& weight : weights) weight /= total;
    return begin;
  }

 private:
  /// Where a centre falls on the edge of two pixels, each library's rounding picks one.
  int64_t nearest(double position) {
    const double centre = running_centre_;
    running_centre_ += scale_;
    if (is_pillow_) return static_cast<int64_t>(centre);
    return static_cast<int64_t>(static_cast<float>(scale_) * static_cast<float>(position));
  }

  int64_t from_;
  ResizeFilter filter_;
  bool is_pillow_;
  double scale_;
  double stretch_;  // Shrinking widens the filter, which is what antialiasing means.
  double support_;
  double running_centre_;
  int64_t index_ = 0;
};

Taps taps_for(int64_t from, const ResizedAxis& axis, const Resizing& resizing) {
  Windows windows(from, axis.size, resizing);
  Taps taps = {.offset = std::max<int64_t>(-axis.first, 0),
               .length = (windows.longest() + kLanes - 1) / kLanes * kLanes};
  std::vector<double> window;
  for (int64_t i = 0; i < axis.size; ++i) {
    const int64_t start = windows.next(window);
    taps.largest = std::max(taps.largest, std::ranges::max(window));
    if (i < axis.first || i >= axis.first + axis.count) continue;
    if (taps.starts.empty()) taps.begin = start;
    taps.end = start + std::ssize(window);
    taps.starts.push_back(start - taps.begin);
    window.resize(taps.length);
    taps.weights.insert(taps.weights.end(), window.begin(), window.end());
  }
  return taps;
}

/// Filters lines of bytes, which are widened so that the products are of pairs of int16s.
class FixedPointFilter {
 public:
  using Sample = int16_t;

  FixedPointFilter(const Taps& taps, ResizeArithmetic arithmetic) : length_(taps.length) {
    const bool is_pillow = is_pillows(arithmetic);
    while (!is_pillow && std::lround(std::ldexp(taps.largest, bits_)) > INT16_MAX) --bits_;
    for (const double weight : taps.weights) {
      const int64_t fixed = std::lround(std::ldexp(weight, bits_));
      if (is_pillow) low_.push_back(static_cast<int16_t>(((fixed + 128) & 255) - 128));
      high_.push_back(static_cast<int16_t>(is_pillow ? (fixed - low_.back()) / 256 : fixed));
    }
  }

  Sample operator()(const Sample* window, int64_t index) const {
    int64_t sum = dot(window, &high_[index * length_]);
    if (!low_.empty()) sum = 256 * sum + dot(window, &low_[index * length_]);
    return static_cast<Sample>(std::clamp<int64_t>((sum + (1 << (bits_ - 1))) >> bits_, 0, 255));
  }

 private:
  int32_t dot(const int16_t* samples, const int16_t* weights) const {
    int32_t sum = 0;
    for (int64_t i = 0; i < (length_ & -kLanes); ++i) sum += samples[i] * weights[i];
    return sum;
  }

  int64_t length_;
  int bits_ = kPillowBits;
  /// A weight that does not fit an int16 is 256 * high + low.
  std::vector<int16_t> high_, low_;
};

class FloatFilter {
 public:
  using Sample = float;

  FloatFilter(const Taps& taps, ResizeArithmetic /*arithmetic*/)
      : length_(taps.length), weights_(taps.weights.begin(), taps.weights.end()) {}

  Sample operator()(const Sample* window, int64_t index) const {
    const float* weights = &weights_[index * length_];
    float sums[kLanes] = {};
    for (int64_t i = 0; i < length_; i += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] += window[i + lane] * weights[i + lane];
    }
    float total = 0;
    for (const float sum : sums) total += sum;
    return total;
  }

 private:
  int64_t length_;
  std::vector<float> weights_;
};

template <class Sample>
void read_channel(const uint8_t* rgb, int64_t stride, Channels channels, int channel,
                  std::span<Sample> line) {
  const int64_t count = std::ssize(line);
  if (channels == Channels::kGrey) {  // The luma of ITU-R BT.601, in 16 fractional bits.
    for (int64_t i = 0; i < count; ++i) {
      const uint8_t* pixel = rgb + i * stride;
      line[i] = static_cast<Sample>(
          (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16);
    }
    return;
  }
  rgb += channels == Channels::kBgr ? 2 - channel : channel;
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; ++i) line[i] = rgb[i * stride];
}

/// The resizing of one axis.
struct ResizePass {
  Taps taps;
  /// From one pixel to the next along it, in the image and in a plane of the result.
  int64_t source_stride, target_stride;
};

/// The first pass transposes what it writes, so that the second also reads contiguous lines.
template <class Filter>
void run_passes(const Image& image, const Resizing& resizing, const ResizePass& first,
                const ResizePass& second, std::span<float> planes) {
  using Sample = Filter::Sample;
  const Filter first_filter(first.taps, resizing.arithmetic);
  const Filter second_filter(second.taps, resizing.arithmetic);
  const int channels = channel_count(resizing.channels);
  const int64_t line_size = first.taps.end - first.taps.begin;
  const int64_t line_count = second.taps.end - second.taps.begin;
  const int64_t kept = std::ssize(first.taps.starts);

  std::vector<Sample> line(line_size + first.taps.length);
  std::vector<Sample> between(channels * kept * line_count + second.taps.length);
  for (int64_t j = 0; j < line_count; ++j) {
    const uint8_t* source = &image.pixels[first.taps.begin * first.source_stride +
                                          (second.taps.begin + j) * second.source_stride];
    for (int channel = 0; channel < channels; ++channel) {
      read_channel(source, first.source_stride, resizing.channels, channel,
                   std::span(line).first(line_size));
      Sample* target = &between[channel * kept * line_count + j];
      for (int64_t i = 0; i < kept; ++i)
        target[i * line_count] = first_filter(&line[first.taps.starts[i]], i);
    }
  }
  for (int channel = 0; channel < channels; ++channel) {
    float* plane = &planes[channel * resizing.y.count * resizing.x.count];
    for (int64_t i = 0; i < kept; ++i) {
      const Sample* source = &between[(channel * kept + i) * line_count];
      float* target = plane + (first.taps.offset + i) * first.target_stride;
      for (int64_t j = 0; j < std::ssize(second.taps.starts); ++j) {
        target[(second.taps.offset + j) * second.target_stride] =
            second_filter(source + second.taps.starts[j], j);
      }
    }
  }
}

}  // namespace

void resize(const Image& image, const Resizing& resizing, std::span<float> planes) {
  ResizePass first = {taps_for(image.width, resizing.x, resizing), 3, 1};
  ResizePass second = {taps_for(image.height, resizing.y, resizing), int64_t{3} * image.width,
                       resizing.x.count};
  // The rounding between the passes makes their order matter.
  const int64_t columns_lost = std::max<int64_t>(image.width - resizing.x.size, 0);
  const int64_t rows_lost = image.height - resizing.y.size;
  if (resizing.arithmetic == ResizeArithmetic::kPillow && rows_lost > 2 * columns_lost)
    std::swap(first, second);
  if (resizing.arithmetic == ResizeArithmetic::kFloat) {
    run_passes<FloatFilter>(image, resizing, first, second, planes);
  } else {
    run_passes<FixedPointFilter>(image, resizing, first, second, planes);
  }
}

}  // namespace rushlight::tasks
