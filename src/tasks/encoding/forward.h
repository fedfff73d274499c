// An encoder's only method, `forward`.
#pragma once

#include <span>

#include "rushlight/image.h"
#include "tasks/image/preprocessor.h"
#include "tasks/task_file.h"

namespace rushlight::tasks {

MethodInfo forward_of(const TaskFile& file);

/// The size of that result's last dimension.
int64_t result_width(const TaskFile& file, int64_t output);

/// That result of the latest call, which must have this shape.
std::span<const float> result_of_shape(TaskFile& file, int64_t output,
                                       std::initializer_list<int64_t> shape);

/// Runs the model on one image, and returns that result, which lasts until the next call.
std::span<const float> row_for_image(TaskFile& file, const Preprocessor& preprocessor,
                                     const Image& image, int64_t output);

void require_finite(std::span<const float> values);

}  // namespace rushlight::tasks
