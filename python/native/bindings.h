// The extension module `rushlight._native`. rushlight/_native.pyi states its contracts.
#pragma once

#include <string_view>

#include <nanobind/nanobind.h>

namespace rushlight::python {

namespace nb = nanobind;

void bind_compiler(nb::module_& module);
void bind_encoders(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_images(nb::module_& module);
void bind_model(nb::module_& module);
void bind_tables(nb::module_& module);
void bind_templates(nb::module_& module);
void bind_transcriber(nb::module_& module);

/// Text from a file, which need not be valid UTF-8.
nb::str to_str(std::string_view text);

}  // namespace rushlight::python
