#include "tasks/image/pixel_steps.h"

#include <algorithm>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/error.h"
#include "tasks/image/image_size.h"

namespace rushlight::tasks {
namespace {

/// These resize, crop, rescale and normalise as their settings say, and do nothing else.
constexpr std::string_view kPlainProcessors[] = {"Base", "Beit",      "Bit",         "CLIP",
                                                 "DeiT", "DINOv3ViT", "MobileNetV1", "MobileNetV2",
                                                 "Pvt",  "Segformer", "Siglip",      "ViT"};

struct Reduction {
  bool is_bgr = false;
  /// These two are members of a JSON object, or empty if there is no such step.
  std::string resize, crop;
  std::string_view filter = "bilinear";
  std::string_view arithmetic = "torch";
  std::string_view crop_rounding = "down";
  double rescale = 1;
  /// One for each channel, or one for all.
  std::vector<double> mean = {0}, deviation = {1};
  int64_t channels = 3;
};

bool is_on(JsonValue settings, std::string_view name) {
  const std::optional<JsonValue> value = settings.find(name);
  return value && value->boolean();
}

std::vector<double> numbers_in(JsonValue value) {
  if (value.kind() != JsonValue::Kind::kArray) return {value.real()};
  std::vector<double> numbers;
  for (const JsonValue number : value) numbers.push_back(number.real());
  return numbers;
}

int64_t truncated_side(double side) {
  if (!(side >= 1 && side <= kMaxImageSide)) fail("expected a size in pixels, found {}", side);
  return static_cast<int64_t>(side);
}

std::string by_shortest_edge(double side) {
  return fmt::format(R"("shortest_edge": {})", truncated_side(side));
}

std::string by_sides(double height, double width) {
  return fmt::format(R"("height": {}, "width": {})", truncated_side(height), truncated_side(width));
}

/// The forms with a longest edge or a largest size are refused.
std::string by_size(JsonValue size, double crop_fraction = 1) {
  size_t given = 0;
  for (const JsonValue member : size) given += member.kind() == JsonValue::Kind::kNull ? 0 : 1;
  if (given == 1 && size.find("shortest_edge"))
    return by_shortest_edge(size["shortest_edge"].real() / crop_fraction);
  if (given != 2 || !size.find("height"))
    size.reject("expected shortest_edge, or height and width");
  return by_sides(size["height"].real() / crop_fraction, size["width"].real() / crop_fraction);
}

/// By Pillow's number for it.
std::string_view filter_numbered(JsonValue number) {
  constexpr std::string_view kNames[] = {"nearest", "lanczos", "bilinear", "bicubic"};
  if (number.integer() < 0 || number.integer() >= std::ssize(kNames))
    number.reject("expected the nearest, Lanczos, bilinear or bicubic filter");
  return kNames[number.integer()];
}

Reduction reduce_timm(JsonValue config) {
  const JsonValue shape = config["input_size"];
  const double height = shape.at(1).real();
  const double width = shape.at(2).real();
  const double fraction = config["crop_pct"].real();
  const bool squashes = config["crop_mode"].string() == "squash";
  if (!squashes && (config["crop_mode"].string() != "center" || height != width))
    config["crop_mode"].reject("expected squash, or center with a square size");
  return {.resize = squashes ? by_sides(height / fraction, width / fraction)
                             : by_shortest_edge(height / fraction),
          .crop = by_sides(height, width),
          .filter = config["interpolation"].string(),
          .arithmetic = "pillow",
          .crop_rounding = "even",
          .rescale = 1.0 / 255,
          .mean = numbers_in(config["mean"]),
          .deviation = numbers_in(config["std"]),
          .channels = shape.at(0).integer()};
}

Reduction reduce_plain(JsonValue processor) {
  Reduction steps;
  if (is_on(processor, "do_pad")) fail("do_pad is not supported");
  if (is_on(processor, "do_resize")) steps.resize = by_size(processor["size"]);
  if (const auto number = processor.find("resample")) steps.filter = filter_numbered(*number);
  if (is_on(processor, "do_center_crop")) steps.crop = by_size(processor["crop_size"]);
  if (is_on(processor, "do_rescale")) steps.rescale = processor["rescale_factor"].real();
  if (is_on(processor, "do_normalize")) {
    const JsonValue mean = processor["image_mean"];
    steps.mean = numbers_in(mean);
    steps.deviation = numbers_in(processor["image_std"]);
    if (mean.kind() == JsonValue::Kind::kArray) steps.channels = std::ssize(steps.mean);
  }
  return steps;
}

/// `family` is the name of its class, up to "ImageProcessor".
Reduction reduce(JsonValue processor, std::string_view family) {
  if (family == "TimmWrapper") return reduce_timm(processor["data_config"]);
  Reduction steps = reduce_plain(processor);
  const bool resizes = !steps.resize.empty();
  if (family == "ConvNext") {
    if (!resizes) return steps;
    if (!steps.crop.empty()) fail("do_center_crop is not supported beside crop_pct");
    const double side = processor["size"]["shortest_edge"].real();
    steps.resize = steps.crop = by_sides(side, side);
    // From this size on it squashes the whole picture.
    if (side < 384) steps.resize = by_shortest_edge(side / processor["crop_pct"].real());
  } else if (family == "Levit") {
    if (const auto side = resizes ? processor["size"].find("shortest_edge") : std::nullopt)
      steps.resize = by_shortest_edge(256.0 / 224 * side->real());
  } else if (family == "PoolFormer") {
    const std::optional<JsonValue> fraction = processor.find("crop_pct");
    if (!resizes || !fraction) return steps;
    const JsonValue size = processor["size"];
    const bool is_square = size.find("height") && size["height"].real() == size["width"].real();
    steps.resize = is_square ? by_shortest_edge(size["height"].real() / fraction->real())
                             : by_size(size, fraction->real());
  } else if (family == "MobileViT") {
    steps.is_bgr = is_on(processor, "do_flip_channel_order");
    steps.mean = {0};
    steps.deviation = {1};
  } else if (family == "EfficientNet") {
    if (is_on(processor, "do_rescale") && is_on(processor, "rescale_offset")) {
      for (double& mean : steps.mean) mean += 1;
    }
    if (is_on(processor, "include_top")) {  // It divides by the deviation once more.
      steps.deviation = numbers_in(processor["image_std"]);
      for (double& value : steps.deviation) value *= is_on(processor, "do_normalize") ? value : 1;
    }
  } else if (std::ranges::count(kPlainProcessors, family) == 0) {
    fail("{}ImageProcessor is not supported", family);
  }
  if (family == "DINOv3ViT" && is_on(processor, "do_rescale")) steps.arithmetic = "float";
  return steps;
}

std::string for_each_channel(std::vector<double> values, int64_t channels) {
  if (values.size() == 1) values.assign(channels, double{values[0]});
  return fmt::format("[{}]", fmt::join(values, ", "));
}

}  // namespace

std::string pixel_steps(JsonValue processor, std::optional<int64_t> channels) {
  const std::string_view type = processor["image_processor_type"].string();
  const Reduction steps = reduce(processor, type.substr(0, type.find("ImageProcessor")));
  const int64_t count = channels.value_or(steps.channels);
  if (count != 1 && count != 3) fail("expected a model for 1 or 3 channels, found {}", count);
  const std::string_view colours = steps.is_bgr ? "BGR" : "RGB";
  std::string json = fmt::format(R"({{"channels": "{}", )", count == 1 ? "grey" : colours);
  if (!steps.resize.empty()) {
    json += fmt::format(R"("resize": {{{}, "filter": {}, "arithmetic": "{}"}}, )", steps.resize,
                        json_string(steps.filter), steps.arithmetic);
  }
  if (!steps.crop.empty())
    json += fmt::format(R"("crop": {{{}, "rounding": "{}"}}, )", steps.crop, steps.crop_rounding);
  return json + fmt::format(R"("rescale": {}, "mean": {}, "std": {}}})", steps.rescale,
                            for_each_channel(steps.mean, count),
                            for_each_channel(steps.deviation, count));
}

}  // namespace rushlight::tasks
