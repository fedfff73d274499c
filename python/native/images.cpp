#include <span>
#include <string>

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "tasks/image/image_size.h"
#include "tasks/image/pixel_steps.h"
#include "tasks/image/preprocessor.h"

namespace rushlight::python {
namespace {

using RgbArray = nb::ndarray<nb::numpy, const uint8_t, nb::shape<-1, -1, 3>, nb::c_contig>;

void image_from_array(Image* self, const RgbArray& rgb) {
  const auto height = static_cast<int64_t>(rgb.shape(0));
  const auto width = static_cast<int64_t>(rgb.shape(1));
  tasks::check_image_size(width, height);
  new (self) Image{
      static_cast<int>(width), static_cast<int>(height), {rgb.data(), rgb.data() + rgb.size()}};
}

RgbArray pixels_of(const Image& self) {
  return {self.pixels.data(),
          {static_cast<size_t>(self.height), static_cast<size_t>(self.width), 3}};
}

Image image_from_bytes(const nb::bytes& file) {
  const std::span<const char> bytes(file.c_str(), file.size());
  const nb::gil_scoped_release unlocked;
  return decode_image(std::as_bytes(bytes));
}

nb::object preprocess(const std::string& settings, const Image& image) {
  tasks::PixelValues pixels = tasks::Preprocessor(JsonDocument(settings).root())(image);
  const auto size = [&](int dim) { return static_cast<size_t>(pixels.shape[dim]); };
  return nb::ndarray<nb::numpy, float>(pixels.values.data(), {size(0), size(1), size(2)})
      .cast(nb::rv_policy::copy);
}

}  // namespace

void bind_images(nb::module_& module) {
  nb::class_<Image>(module, "RgbImage")
      .def("__init__", image_from_array)
      .def_prop_ro("pixels", pixels_of, nb::rv_policy::reference_internal);
  module.def("read_image", read_image, nb::call_guard<nb::gil_scoped_release>());
  module.def("decode_image", image_from_bytes);
  module.def("pixel_steps", [](const std::string& processor, int64_t channels) {
    return tasks::pixel_steps(JsonDocument(processor).root(), channels);
  });
  module.def("preprocess", preprocess);
}

}  // namespace rushlight::python
