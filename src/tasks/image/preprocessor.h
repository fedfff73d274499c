#pragma once

#include <array>
#include <memory>
#include <vector>

#include "rushlight/image.h"
#include "support/json_value.h"

namespace rushlight::tasks {

struct PixelValues {
  std::array<int64_t, 3> shape;  ///< Channels, height and width.
  std::vector<float> values;
};

/// Resizes, crops and normalises an image as the model's own image processor does.
class Preprocessor {
 public:
  /// `settings` is the root of a file's task.json. Throws if it records no preprocessing, or one
  /// that is not supported.
  explicit Preprocessor(JsonValue settings);

  PixelValues operator()(const Image& image) const;

 private:
  struct Steps;
  std::shared_ptr<const Steps> steps_;
};

}  // namespace rushlight::tasks
