#include "frontend/photos.h"

#include <algorithm>
#include <optional>

#include "frontend/description.h"
#include "support/error.h"
#include "support/tensors.h"
#include "tasks/image/codecs.h"
#include "tasks/image/preprocessor.h"
#include "tasks/task_file.h"

namespace rushlight {
namespace {

tasks::Preprocessor preprocessor_of(const Program& program, const InputInfo& input) {
  const JsonDocument settings(value_of(program.attachment("task.json")));
  try {
    return tasks::Preprocessor(settings.root());
  } catch (const Error& error) {
    fail("{}: give a .npy of {} for input '{}'", error.what(), type_of(input), input.name);
  }
}

}  // namespace

bool is_photo(const SharedBytes& file) { return !tasks::image_format(file.bytes).empty(); }

void refuse_photo(std::string_view place, const InputInfo& input) {
  fail(
      "{}: the model records no preprocessing for photos. Resize and normalise them as in its "
      "training, and give a .npy of {} for input '{}'. For a Hugging Face model, rushlight-export "
      "takes photos and records their preprocessing",
      place, type_of(input), input.name);
}

SharedTensor read_photos(const Program* program, const InputInfo& input,
                         std::span<const std::string> paths) {
  if (program == nullptr || tasks::task_of(*program).empty()) refuse_photo(paths[0], input);
  const tasks::Preprocessor preprocess =
      with_context(paths[0], [&] { return preprocessor_of(*program, input); });
  std::optional<SharedTensor> batch;
  for (size_t i = 0; i < paths.size(); ++i) {
    const Image image = read_image(paths[i]);
    const auto [shape, values] = with_context(paths[i], [&] { return preprocess(image); });
    if (!batch) {
      const int64_t sizes[] = {std::ssize(paths), shape[0], shape[1], shape[2]};
      batch = allocate_tensor(DType::kF32, sizes);
    }
    const std::span<const int64_t> first = batch->view.shape().subspan(1);
    if (!std::ranges::equal(shape, first)) {
      fail("{}: expected {} after preprocessing like the photos before it, found {}", paths[i],
           format_shape(first), format_shape(shape));
    }
    std::ranges::copy(values, batch->view.as<float>() + i * values.size());
  }
  return *batch;
}

}  // namespace rushlight
