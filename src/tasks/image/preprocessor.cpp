#include "tasks/image/preprocessor.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/error.h"
#include "tasks/image/image_size.h"
#include "tasks/image/pixel_steps.h"
#include "tasks/image/resize.h"

namespace rushlight::tasks {
namespace {

constexpr int64_t kMaxStepSide = 4096;

struct Sides {
  int64_t height = 0;
  int64_t width = 0;
};

/// The position of `value` among `names`.
template <class Choice>
Choice choice_of(JsonValue value, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, value.string());
  if (found == names.end()) value.reject(fmt::format("expected one of {}", fmt::join(names, ", ")));
  return static_cast<Choice>(found - names.begin());
}

/// A step that a later release adds must not be skipped.
void expect_only(JsonValue object, std::initializer_list<std::string_view> names) {
  for (const JsonValue member : object) {
    if (std::ranges::count(names, member.key()) == 0) member.reject("it is not supported");
  }
}

int64_t side_of(JsonValue value) {
  if (value.integer() < 1 || value.integer() > kMaxStepSide)
    value.reject(fmt::format("expected from 1 to {} pixels", kMaxStepSide));
  return value.integer();
}

Sides sides_of(JsonValue step) { return {side_of(step["height"]), side_of(step["width"])}; }

}  // namespace

struct Preprocessor::Steps {
  explicit Steps(JsonValue steps) {
    expect_only(steps, {"channels", "resize", "crop", "rescale", "mean", "std"});
    resizing.channels = choice_of<Channels>(steps["channels"], {"RGB", "BGR", "grey"});
    if (const auto step = steps.find("resize")) read_resize(*step);
    if (const auto step = steps.find("crop")) {
      expect_only(*step, {"height", "width", "rounding"});
      crop = sides_of(*step);
      rounds_to_even = choice_of<bool>((*step)["rounding"], {"down", "even"});
    }
    const size_t channels = channel_count(resizing.channels);
    for (const JsonValue list : {steps["mean"], steps["std"]}) {
      if (list.size() != channels) list.reject("expected a number for each channel");
    }
    for (size_t c = 0; c < channels; ++c) {
      const double deviation = steps["std"].at(c).real();
      factors[c] = steps["rescale"].real() / deviation;
      offsets[c] = steps["mean"].at(c).real() / deviation;
      if (!std::isfinite(static_cast<float>(255 * std::abs(factors[c]) + std::abs(offsets[c]))))
        steps.reject("expected finite numbers, and no std of 0");
    }
  }

  void read_resize(JsonValue step) {
    if (const auto edge = step.find("shortest_edge")) {
      expect_only(step, {"shortest_edge", "filter", "arithmetic"});
      shortest_edge = side_of(*edge);
    } else {
      expect_only(step, {"height", "width", "filter", "arithmetic"});
      size = sides_of(step);
    }
    resizing.filter =
        choice_of<ResizeFilter>(step["filter"], {"nearest", "bilinear", "bicubic", "lanczos"});
    resizing.arithmetic =
        choice_of<ResizeArithmetic>(step["arithmetic"], {"torch", "pillow", "pillow12", "float"});
  }

  Sides resized(const Image& image) const {
    if (!shortest_edge) return size.value_or(Sides{image.height, image.width});
    const int64_t shorter = std::min(image.height, image.width);
    return {*shortest_edge * image.height / shorter, *shortest_edge * image.width / shorter};
  }

  /// The middle `count` of `side` pixels. An odd pixel of padding goes at the end.
  ResizedAxis centred(int64_t side, int64_t count) const {
    const int64_t spare = side - count;
    return {side, spare / 2 + (rounds_to_even && spare % 4 == 3 ? 1 : 0), count};
  }

  Resizing resizing;  // Without its axes, which depend on the image.
  std::optional<int64_t> shortest_edge;
  std::optional<Sides> size, crop;
  bool rounds_to_even = false;
  std::array<double, 3> factors = {}, offsets = {};
};

Preprocessor::Preprocessor(JsonValue settings) {
  try {
    if (const auto steps = settings.find("pixel_steps")) {
      steps_ = std::make_shared<Steps>(*steps);
      return;
    }
    // A null says that the export could not reproduce the processor. Older files have no such
    // member, and only the processor's own settings.
    for (const JsonValue member : settings) {
      if (member.key() == "pixel_steps") fail("its image processor could not be reproduced");
    }
    if (const auto processor = settings.find("preprocessing")) {
      steps_ = std::make_shared<Steps>(JsonDocument(pixel_steps(*processor)).root());
      return;
    }
  } catch (const Error& error) {
    fail(
        "the file records no preprocessing that can be applied: {}. Run the model itself on the "
        "pixel_values that its image processor gives",
        error.what());
  }
  fail("the file records no preprocessing for images");
}

PixelValues Preprocessor::operator()(const Image& image) const {
  check_image_size(image.width, image.height);
  if (const int64_t bytes = int64_t{3} * image.width * image.height;
      std::ssize(image.pixels) != bytes) {
    fail("expected {} bytes for an image of {} x {}, found {}", bytes, image.width, image.height,
         image.pixels.size());
  }
  const Sides resized = steps_->resized(image);
  const Sides kept = steps_->crop.value_or(resized);
  // The other two bound the image between the passes.
  if (std::max({resized.height * resized.width, image.height * kept.width,
                kept.height * image.width}) > kMaxImagePixels) {
    fail("an image of {} x {} is too narrow: resizing it would take over {} pixels", image.width,
         image.height, kMaxImagePixels);
  }
  Resizing resizing = steps_->resizing;
  resizing.x = steps_->centred(resized.width, kept.width);
  resizing.y = steps_->centred(resized.height, kept.height);

  const int channels = channel_count(resizing.channels);
  const int64_t area = kept.height * kept.width;
  PixelValues result = {{channels, kept.height, kept.width}, std::vector<float>(channels * area)};
  resize(image, resizing, result.values);
  for (int c = 0; c < channels; ++c) {
    for (float& value : std::span(result.values).subspan(c * area, area))
      value = static_cast<float>(value * steps_->factors[c] - steps_->offsets[c]);
  }
  return result;
}

}  // namespace rushlight::tasks
