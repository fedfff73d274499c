#include "tasks/encoding/forward.h"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "support/error.h"

namespace rushlight::tasks {

MethodInfo forward_of(const TaskFile& file) {
  return file.program().method(value_of(file.program().find_method("forward")));
}

int64_t result_width(const TaskFile& file, int64_t output) {
  const MethodInfo method = forward_of(file);
  if (output >= 0 && output < method.output_count()) {
    const OutputInfo info = method.output(static_cast<int>(output));
    const int64_t width = info.rank > 0 ? info.dims[info.rank - 1].example : 0;
    if (width > 0 && width <= INT32_MAX) return width;
  }
  fail("the file's methods do not fit its task: expected rows in result {}", output);
}

std::span<const float> result_of_shape(TaskFile& file, int64_t output,
                                       std::initializer_list<int64_t> shape) {
  const std::span<const float> values = file.floats(output);
  if (!std::ranges::equal(file.model().outputs()[output].shape(), shape)) {
    fail("the file's methods do not fit its task: expected the shape [{}] in result {}",
         fmt::join(shape, ", "), output);
  }
  return values;
}

std::span<const float> row_for_image(TaskFile& file, const Preprocessor& preprocessor,
                                     const Image& image, int64_t output) {
  const PixelValues pixels = preprocessor(image);
  const auto [channels, height, width] = pixels.shape;
  file.run("forward",
           {TensorView::dense(pixels.values.data(), DType::kF32, {1, channels, height, width})});
  return result_of_shape(file, output, {1, result_width(file, output)});
}

void require_finite(std::span<const float> values) {
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    fail("the model gave a number that is not finite");
}

}  // namespace rushlight::tasks
