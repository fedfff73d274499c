#include "rushlight/compiler.h"

#include <optional>
#include <tuple>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "cli/calibration.h"
#include "cli/files.h"
#include "cli/report.h"
#include "cli/tensors.h"
#include "compiler/import/aten/op_table.h"
#include "compiler/write/atomic_file.h"
#include "inputs.h"

namespace rushlight::python {
namespace {

using Path = std::filesystem::path;
/// The method's name, the archive's path, and what to call the archive in messages.
using Source = std::tuple<std::string, Path, Path>;

/// The report as JSON and as text, if there is one.
using Report = std::optional<std::tuple<std::string, std::string>>;

std::vector<Sample> samples_from(const nb::object& calibration, const MethodInfo& method) {
  const nb::gil_scoped_acquire locked;
  const nb::object source = calibration(to_str(method.name()), signature_of(method));
  if (nb::isinstance<nb::str>(source)) return cli::read_samples(method, nb::cast<Path>(source));
  std::vector<Sample> samples;
  for (const nb::handle objects : source) {
    // Copied, as an iterable may give the same buffer each time.
    const Inputs inputs(method, nb::borrow<nb::list>(objects));
    Sample& sample = samples.emplace_back();
    for (const TensorView& view : inputs.views()) sample.push_back(cli::copy_of(view));
  }
  return samples;
}

/// A CompiledProgram reads its sources when it is written, and by then the caller may have replaced
/// them. So it is written at once.
std::tuple<SharedBytes, Report> compile_now(const std::vector<Source>& archives,
                                            CompileOptions options, const nb::object& calibration,
                                            const nb::object& progress,
                                            const std::optional<Path>& spill) {
  if (!calibration.is_none()) {
    options.quantization.calibration = [&](const MethodInfo& method) {
      return samples_from(calibration, method);
    };
  }
  options.quantization.progress = [&](std::string_view stage, int64_t done, int64_t total) {
    const nb::gil_scoped_acquire locked;
    progress(to_str(stage), done, total);
  };

  const nb::gil_scoped_release unlocked;
  std::vector<ModelSource> sources;
  sources.reserve(archives.size());
  for (const auto& [method, path, label] : archives) {
    sources.push_back({method, label, cli::map_file(path)});
  }
  const CompiledProgram program = compile(sources, options);
  Report report;
  if (const auto& found = program.report()) {
    report = {cli::to_json(*found).text(), cli::to_text(*found, SIZE_MAX)};
  }
  if (!spill) return {program.serialize(), report};
  program.save(*spill);
  return {cli::map_file(*spill), report};
}

void bind_options(nb::module_& module) {
  using Quantization = QuantizationOptions;
  nb::class_<Quantization>(module, "Quantization")
      .def(nb::init<std::string, std::string, int64_t, bool, std::string,
                    decltype(Quantization::overrides), std::optional<double>, bool>(),
           nb::arg("scheme"), nb::arg("precision"), nb::arg("group_size"), nb::arg("per_channel"),
           nb::arg("observer"), nb::arg("overrides"), nb::arg("min_snr").none(), nb::arg("report"));
  nb::class_<CompileOptions>(module, "Options")
      .def(nb::init<std::string, bool, bool, bool, Quantization, std::string>(), nb::arg("backend"),
           nb::arg("fallback"), nb::arg("optimize"), nb::arg("share_state"),
           nb::arg("quantization"), nb::arg("gpu_storage"))
      .def("attach", [](CompileOptions& options, const std::string& name, const nb::bytes& bytes) {
        options.attachments[name].assign(bytes.c_str(), bytes.size());
      });
}

void save(const SharedBytes& image, const Path& path) {
  cli::require_extension(path, ".rush");
  AtomicFile file(path);
  file.write(image.bytes);
  file.commit();
}

SharedBytes from_bytes(const nb::bytes& contents) {
  const auto size = static_cast<int64_t>(contents.size());
  const SharedTensor copy = cli::copy_of(TensorView::dense(contents.data(), DType::kU8, {size}));
  return {cli::bytes_of(copy.view), copy.owner};
}

nb::bytes to_bytes(const SharedBytes& image) {
  return nb::bytes(image.bytes.data(), image.bytes.size());
}

/// Each row's schema, and whether it takes real and complex tensors.
std::vector<std::tuple<std::string, bool, bool>> op_rows() {
  std::vector<std::tuple<std::string, bool, bool>> rows;
  for (const aten::Op& op : aten::all_ops()) {
    rows.emplace_back(op.row.schema, op.row.on_complex != aten::OnComplex::kOnly,
                      op.row.on_complex != aten::OnComplex::kRefuse);
  }
  return rows;
}

}  // namespace

void bind_compiler(nb::module_& module) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<SharedBytes>(module, "Image")
      .def_static("from_bytes", from_bytes)
      .def("to_bytes", to_bytes)
      .def("save", save, WithoutGil());
  module.def("op_rows", op_rows);
  module.def("has_op",
             [](const std::string& target) { return aten::find_op(target, false).op != nullptr; });
  bind_options(module);
  module.def("progress_bar", [](const std::string& stage, int64_t done, int64_t total) {
    return cli::progress_bar(stage, done, total);
  });
  module.def("compile", compile_now, nb::arg("archives"), nb::arg("options"),
             nb::arg("calibration").none(), nb::arg("progress"), nb::arg("spill").none());
}

}  // namespace rushlight::python
