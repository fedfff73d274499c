#include <algorithm>
#include <optional>
#include <tuple>

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "frontend/calibration.h"
#include "frontend/files.h"
#include "frontend/report.h"
#include "inputs.h"
#include "interrupts.h"
#include "kernels.h"
#include "rushlight/verify.h"
#include "sharing.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/tensors.h"

namespace rushlight::python {
namespace {

using Path = std::filesystem::path;
/// The method's name, the archive's path, and what to call the archive in messages.
using Archive = std::tuple<std::string, Path, Path>;

/// The report as JSON and as text, if there is one.
using Report = std::optional<std::tuple<std::string, std::string>>;

std::vector<Sample> samples_from(const nb::object& calibration, const MethodInfo& method) {
  const nb::gil_scoped_acquire locked;
  const nb::object source = calibration(to_str(method.name()), signature_of(method));
  if (nb::isinstance<nb::str>(source)) return read_samples(method, nb::cast<Path>(source));
  std::vector<Sample> samples;
  for (const nb::handle objects : source) {
    // Copied, as an iterable may give the same buffer each time.
    const Inputs inputs(method, nb::borrow<nb::list>(objects));
    Sample& sample = samples.emplace_back();
    for (const TensorView& view : inputs.views()) sample.push_back(copy_of(view));
  }
  return samples;
}

/// Lends the compiler two Python functions, for as long as this lasts. A CompiledProgram keeps its
/// options for longer, and remembers the samples that it was given.
class Callbacks {
 public:
  Callbacks(CompileOptions& options, const nb::object& calibration, const nb::object& progress)
      : calibration_(std::make_shared<nb::object>(calibration)) {
    if (!calibration.is_none()) {
      options.quantization.calibration =
          [lent = std::weak_ptr(calibration_)](const MethodInfo& method) {
            return lent.expired() ? std::vector<Sample>() : samples_from(*lent.lock(), method);
          };
    }
    options.on_pass = [](const PassRecord&) {
      if (is_interrupted()) fail("compiling was interrupted");
    };
    options.quantization.progress = [&](std::string_view stage, int64_t done, int64_t total) {
      const nb::gil_scoped_acquire locked;
      progress(to_str(stage), done, total);
    };
  }

 private:
  std::shared_ptr<nb::object> calibration_;
};

ModelSource mapped(const Archive& archive) {
  const auto& [method, path, label] = archive;
  return {method, label, map_file(path)};
}

/// A CompiledProgram reads its sources when it is written, and by then the caller may have replaced
/// them. So the `.rush` is written at once.
std::tuple<SharedBytes, Report, CompiledProgram> compile_now(const std::vector<Archive>& archives,
                                                             CompileOptions options,
                                                             const nb::object& calibration,
                                                             const nb::object& progress) {
  const Callbacks callbacks(options, calibration, progress);
  std::optional<CompiledProgram> program;
  SharedBytes image;
  interruptibly([&] {
    std::vector<ModelSource> sources(archives.size());
    std::ranges::transform(archives, sources.begin(), mapped);
    program = compile(sources, options);
    image = program->serialize();
  });
  Report report;
  if (const auto& found = program->report())
    report = {to_json(*found).text(), to_text(*found, SIZE_MAX)};
  return {image, report, *program};
}

Sample expected_from(const nb::object& oracle, std::span<const std::string> names) {
  const nb::gil_scoped_acquire locked;
  Sample values;
  for (const nb::handle item : oracle(std::vector(names.begin(), names.end()))) {
    const auto array = nb::cast<nb::ndarray<nb::ro, nb::c_contig>>(item);
    const DType dtype = array.dtype() == nb::dtype<int64_t>() ? DType::kI64 : DType::kF64;
    values.push_back(
        copy_of(TensorView::dense(array.data(), dtype, {array.shape_ptr(), array.ndim()})));
  }
  return values;
}

nb::tuple to_tuple(const Verification::Difference& difference) {
  return nb::make_tuple(difference.is_acceptable, difference.largest, difference.snr,
                        difference.is_judged, difference.agreement);
}

nb::tuple verify_now(const Archive& archive, const CompileOptions& compile_options,
                     const nb::object& calibration, const nb::object& progress,
                     const LoadOptions& load_options, const nb::dict& ops, const nb::object& inputs,
                     const nb::object& oracle) {
  Kernels kernels(ops);
  VerifyOptions options = {compile_options, model_options(load_options, kernels.ops())};
  const Callbacks callbacks(options.compile, calibration, progress);
  options.inputs = [&](const MethodInfo& method) { return samples_from(inputs, method).at(0); };
  options.expected = [&](std::span<const std::string> names) {
    return expected_from(oracle, names);
  };
  Verification result;
  try {
    interruptibly([&] { result = verify(mapped(archive), options); });
  } catch (const Error&) {
    kernels.rethrow();
    throw;
  }
  for (const std::string& note : result.notes) {
    if (PyErr_WarnEx(PyExc_UserWarning, note.c_str(), 4) != 0) throw nb::python_error();
  }
  nb::list outputs;
  for (const auto& output : result.outputs) outputs.append(to_tuple(output));
  const std::string text = outputs_text(result);
  if (!result.first_divergence) return nb::make_tuple(outputs, nb::none(), text);
  const auto& [op, module, line, difference] = *result.first_divergence;
  return nb::make_tuple(
      outputs, nb::make_tuple(to_str(op), to_str(module), to_str(line), to_tuple(difference)),
      to_str(text + divergence_text(*result.first_divergence)));
}

void bind_options(nb::module_& module) {
  using Quantization = QuantizationOptions;
  nb::class_<Quantization>(module, "Quantization")
      .def(nb::init<std::string, std::string, int64_t, bool, std::string,
                    decltype(Quantization::overrides), std::optional<double>, bool>(),
           nb::arg("scheme"), nb::arg("precision"), nb::arg("group_size"), nb::arg("per_channel"),
           nb::arg("observer"), nb::arg("overrides"), nb::arg("min_snr").none(), nb::arg("report"));
  nb::class_<NpuOptions>(module, "Npu")
      .def(nb::init<std::string, bool, double, std::vector<Path>, bool, bool>(), nb::arg("target"),
           nb::arg("runs_vendor_compiler"), nb::arg("timeout"), nb::arg("search_path"),
           nb::arg("simulates"), nb::arg("removes_known_outputs"));
  nb::class_<CompileOptions>(module, "Options")
      .def(nb::init<std::string, bool, bool, bool, Quantization, std::string>(), nb::arg("backend"),
           nb::arg("fallback"), nb::arg("optimize"), nb::arg("share_state"),
           nb::arg("quantization"), nb::arg("gpu_storage"))
      .def_rw("npu", &CompileOptions::npu)
      .def_rw("data_files", &CompileOptions::data_files)
      .def_rw("allows_custom_ops", &CompileOptions::allows_custom_ops)
      .def("attach", [](CompileOptions& options, const std::string& name, const nb::bytes& bytes) {
        options.attachments[name].assign(bytes.c_str(), bytes.size());
      });
}

void save(const SharedBytes& image, const Path& path) {
  output_format(path);
  write_file(path, image.bytes);
}

SharedBytes from_bytes(const nb::bytes& contents) {
  return copy_of(std::span(static_cast<const std::byte*>(contents.data()), contents.size()));
}

nb::bytes to_bytes(const SharedBytes& image) {
  return nb::bytes(image.bytes.data(), image.bytes.size());
}

}  // namespace

void bind_compiler(nb::module_& module) {
  nb::class_<SharedBytes>(module, "Image")
      .def_static("from_bytes", from_bytes)
      .def("to_bytes", to_bytes)
      .def("save", save, nb::call_guard<nb::gil_scoped_release>());
  nb::class_<CompiledProgram>(module, "Compiled")
      .def("notes",
           [](const CompiledProgram& x) { return std::vector(x.notes().begin(), x.notes().end()); })
      .def("save", [](const CompiledProgram& x, const Path& path) {
        interruptibly([&] { x.save(path); });
      });
  bind_options(module);
  module.def("progress_bar", [](const std::string& stage, int64_t done, int64_t total) {
    return progress_bar(stage, done, total);
  });
  module.def("compile", compile_now, nb::arg("archives"), nb::arg("options"),
             nb::arg("calibration").none(), nb::arg("progress"));
  module.def("verify", verify_now, nb::arg("archive"), nb::arg("options"),
             nb::arg("calibration").none(), nb::arg("progress"), nb::arg("load_options"),
             nb::arg("ops"), nb::arg("inputs"), nb::arg("oracle"));
}

}  // namespace rushlight::python
