// Two rounds over the tensor: one for each group's moments, and one to normalize. Vectors run along
// the channels or along the pixels, whichever are adjacent.
#include <cmath>

#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/simd/doubles.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// An item has about this many elements.
constexpr int64_t kGroupNormItem = 32 * 1024;
// Channels are summed over this many pixels at a time, which stay in the first-level cache.
constexpr int64_t kPixelBlock = 16;

// Of each element's difference from its group's first, so that a large mean does not cancel.
struct Moments {
  double sum = 0;
  double squares = 0;
};

struct LaneMoments {
  RUSHLIGHT_INLINE void add(Vec x, const Widened& origin) {
    const Doubles low = widened(x).low - origin.low, high = widened(x).high - origin.high;
    sums = {sums.low + low, sums.high + high};
    squares = {mul_add(low, low, squares.low), mul_add(high, high, squares.high)};
  }

  Widened sums = {};
  Widened squares = {};
};

// No float may be close enough to a mean that dwarfs the spread, so `shift` takes off the rest.
struct ChannelAffine {
  float centre, scale, shift;
};

// An item is a stretch of one line of pixels, in one group or in all of them.
class GroupNorm final : public Step {
 public:
  [[gnu::cold]] GroupNorm(const Op::GroupNorm& op, Planner& planner)
      : op_(op),
        channels_(op.x.sizes[1]),
        group_size_(channels_ / op.groups),
        lines_({&op.out, &op.x}) {
    lines_.add_in_memory_order(~3U);
    const bool has_dense_lines = lines_.depth() > 0 && lines_[lines_.depth() - 1].strides[0] == 1;
    goes_across_ = !has_dense_lines && op.out.strides[1] == 1;
    line_ = has_dense_lines || goes_across_ ? lines_.remove_innermost() : Loop{1, {1, 1}};
    is_copied_ = (goes_across_ ? op.x.strides[1] : line_.strides[1]) != 1;
    groups_in_item_ = goes_across_ ? op.groups : 1;
    stretches_ = split_at_most(
        line_.size, std::max<int64_t>(kGroupNormItem / (groups_in_item_ * group_size_), 256));
    parts_ = lines_.count() * stretches_.count;
    const int64_t sets = op.x.sizes[0] * op.groups;
    moments_ = planner.scratch.add<Moments>(sets * parts_);
    const int64_t lanes = goes_across_ ? round_up<int64_t>(channels_, kLanes) : 0;
    for (auto& part : parameters_) part = planner.scratch.add<float>(lanes);
    for (auto& part : sums_) part = planner.scratch.add<double>(lanes);
    tasks = planner.ranges_of(sets / groups_in_item_ * parts_);
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t index = items.begin; index < items.end; ++index) {
      Item item = item_at(index);
      if (is_copied_ && !normalizes_) {
        goes_across_
            ? copy_matrix(item.x.transposed(), item.out.transposed(), item.pixels, channels_)
            : copy_matrix(item.x, item.out, group_size_, item.pixels);
      }
      if (is_copied_) item.x = {item.out.data, item.out.row_stride, item.out.column_stride};
      if (normalizes_) {
        goes_across_ ? normalize_pixels(item, scratch) : normalize_lines(item, scratch);
      } else {
        goes_across_ ? measure_pixels(item, scratch) : measure_lines(item, scratch);
      }
    }
  }

  // Adds each group's parts to its first.
  bool advance(Scratch& scratch) override {
    if (std::exchange(normalizes_, true)) return false;
    for (int64_t set = 0; set < op_.x.sizes[0] * op_.groups; ++set) {
      Moments* parts = moments_of(set, scratch);
      for (int64_t i = 1; i < parts_; ++i)
        *parts = {parts->sum + parts[i].sum, parts->squares + parts[i].squares};
    }
    return true;
  }

 private:
  // A set is one group of one sample. The matrices have a row for each channel.
  struct Item {
    int64_t set, part, pixels;
    Matrix<const float> x;
    Matrix<float> out;
  };

  Item item_at(int64_t index) const {
    const int64_t set = index / parts_ * groups_in_item_;
    const int64_t part = index % parts_;
    const Offsets at = lines_.offsets(part / stretches_.count);
    const Range pixels = stretches_[part % stretches_.count];
    const auto matrix = [&]<class T>(T* start, const TensorView& tensor, int i) {
      return Matrix<T>{start + offset_of(tensor, set) + at[i], tensor.strides[1], line_.strides[i]}
          .from(0, pixels.begin);
    };
    return {set, part, pixels.size(), matrix(op_.x.as<const float>(), op_.x, 1),
            matrix(op_.out.as<float>(), op_.out, 0)};
  }

  int64_t offset_of(const TensorView& tensor, int64_t set) const {
    return set / op_.groups * tensor.strides[0] +
           set % op_.groups * group_size_ * tensor.strides[1];
  }
  float origin_of(int64_t set) const { return op_.x.as<float>()[offset_of(op_.x, set)]; }
  Moments* moments_of(int64_t set, const Scratch& scratch) const {
    return moments_.shared(scratch) + set * parts_;
  }

  // Calls `function(i, affine)` for each channel of a set.
  RUSHLIGHT_INLINE void for_each_affine(int64_t set, const Scratch& scratch,
                                        const auto& function) const {
    const Moments& moments = *moments_of(set, scratch);
    const double share = 1 / static_cast<double>(group_size_ * lines_.count() * line_.size);
    const double drift = moments.sum * share;
    const double mean = origin_of(set) + drift;
    const double factor =
        1 / std::sqrt(std::max(moments.squares * share - drift * drift, 0.0) + op_.epsilon);
    const auto centre = static_cast<float>(mean);
    const int64_t first = set % op_.groups * group_size_;
    for (int64_t i = 0; i < group_size_; ++i) {
      const double scale = factor * op_.weight.as<float>()[first + i];
      const double shift = op_.bias.as<float>()[first + i] - (mean - centre) * scale;
      function(i, ChannelAffine{centre, static_cast<float>(scale), static_cast<float>(shift)});
    }
  }

  void measure_lines(const Item& item, const Scratch& scratch) const {
    const Vec origin = splat(origin_of(item.set));
    const Widened wide = widened(origin);
    LaneMoments moments;
    for (int64_t channel = 0; channel < group_size_; ++channel) {
      const float* x = item.x.at(channel, 0);
      for_each_vector(item.pixels, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
        moments.add(lanes.pad(lanes.read(x + i), origin), wide);
      });
    }
    moments_of(item.set, scratch)[item.part] = {
        sum_of_lanes(moments.sums.low + moments.sums.high),
        sum_of_lanes(moments.squares.low + moments.squares.high)};
  }

  void normalize_lines(const Item& item, const Scratch& scratch) const {
    for_each_affine(
        item.set, scratch, [&](int64_t channel, ChannelAffine affine) RUSHLIGHT_INLINE_LAMBDA {
          const float* x = item.x.at(channel, 0);
          float* out = item.out.at(channel, 0);
          for_each_vector(item.pixels, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
            lanes.write(mul_add(lanes.read(x + i) - splat(affine.centre), splat(affine.scale),
                                splat(affine.shift)),
                        out + i);
          });
        });
  }

  void measure_pixels(const Item& item, const Scratch& scratch) const {
    float* origins = parameters_[0].in(scratch);
    double* sums = sums_[0].in(scratch);
    double* squares = sums_[1].in(scratch);
    for (int64_t group = 0; group < op_.groups; ++group) {
      std::fill_n(origins + group * group_size_, group_size_, origin_of(item.set + group));
    }
    for (double* totals : {sums, squares})
      std::fill_n(totals, round_up<int64_t>(channels_, kLanes), 0.0);
    for (int64_t first = 0; first < item.pixels; first += kPixelBlock) {
      const int64_t end = std::min(first + kPixelBlock, item.pixels);
      for_each_vector(channels_, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
        const Widened origin = widened(lanes.read(origins + i));
        LaneMoments moments;
        for (int64_t pixel = first; pixel < end; ++pixel)
          moments.add(lanes.read(item.x.at(0, pixel) + i), origin);
        for (const auto& [totals, more] :
             {std::pair(sums + i, moments.sums), std::pair(squares + i, moments.squares)}) {
          store(load(totals) + more.low, totals);
          store(load(totals + kDoubleLanes) + more.high, totals + kDoubleLanes);
        }
      });
    }
    for (int64_t group = 0; group < op_.groups; ++group) {
      Moments moments;
      for (int64_t i = 0; i < group_size_; ++i)
        moments = {moments.sum + *sums++, moments.squares + *squares++};
      moments_of(item.set + group, scratch)[item.part] = moments;
    }
  }

  void normalize_pixels(const Item& item, Scratch& scratch) const {
    float* centres = parameters_[0].in(scratch);
    float* scales = parameters_[1].in(scratch);
    float* shifts = parameters_[2].in(scratch);
    for (int64_t group = 0; group < op_.groups; ++group) {
      for_each_affine(item.set + group, scratch, [&](int64_t i, ChannelAffine affine) {
        centres[group * group_size_ + i] = affine.centre;
        scales[group * group_size_ + i] = affine.scale;
        shifts[group * group_size_ + i] = affine.shift;
      });
    }
    for (int64_t pixel = 0; pixel < item.pixels; ++pixel) {
      const float* x = item.x.at(0, pixel);
      float* out = item.out.at(0, pixel);
      for_each_vector(channels_, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
        lanes.write(mul_add(lanes.read(x + i) - lanes.read(centres + i), lanes.read(scales + i),
                            lanes.read(shifts + i)),
                    out + i);
      });
    }
  }

  const Op::GroupNorm& op_;
  int64_t channels_, group_size_;
  LoopNest lines_;  // It lacks the loop along `line_`.
  Loop line_;
  bool goes_across_;
  bool is_copied_;  // x is first copied to the output, because it runs another way.
  bool normalizes_ = false;
  int64_t groups_in_item_;
  Split stretches_;
  int64_t parts_;  // Of each set.
  ScratchLayout::Part<Moments> moments_;
  ScratchLayout::Part<float> parameters_[3];
  ScratchLayout::Part<double> sums_[2];
};

}  // namespace

Step& group_norm(const Op::GroupNorm& op, Planner& planner) {
  return planner.make<GroupNorm>(op, planner);
}

RUSHLIGHT_END_ISA
