#include <algorithm>
#include <optional>
#include <tuple>

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "compiler/driver/backends.h"
#include "compiler/driver/options.h"
#include "frontend/files.h"
#include "frontend/inputs.h"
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
/// A row-major tensor's file, offset, dtype and shape. With no file it is zeros.
using Located = std::tuple<std::optional<Path>, int64_t, std::string, std::vector<int64_t>>;
/// The method's name, the archive's path, what to call the archive in messages, and the tensors
/// that it was saved without.
using Archive = std::tuple<std::string, Path, Path, std::map<std::string, Located>>;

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

/// Lends the compiler some Python functions, for as long as this lasts. A CompiledProgram keeps its
/// options for longer, and remembers the samples that it was given.
class Callbacks {
 public:
  /// `samples` has a function for each option of that kind that is given, by its keyword.
  Callbacks(CompileOptions& options, const nb::dict& samples, const nb::object& progress) {
    for (const Option& row : option_table(options)) {
      Option::Calibration* const* field = std::get_if<Option::Calibration*>(&row.field);
      if (field == nullptr || !samples.contains(row.keyword.c_str())) continue;
      functions_.push_back(std::make_shared<nb::object>(samples[row.keyword.c_str()]));
      **field = [lent = std::weak_ptr(functions_.back())](const MethodInfo& method) {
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
  std::vector<std::shared_ptr<nb::object>> functions_;
};

/// Each file is mapped once, so that methods which share a weight see the same memory.
class Mapper {
 public:
  ModelSource operator()(const Archive& archive) {
    const auto& [method, path, label, tensors] = archive;
    ModelSource source = {method, label, map_file(path)};
    for (const auto& [name, located] : tensors) source.tensors[name] = tensor_at(located);
    return source;
  }

 private:
  SharedTensor tensor_at(const Located& located) {
    const auto& [path, offset, name, shape] = located;
    const std::optional<DType> dtype = dtype_named(name);
    if (!dtype || shape.size() > kMaxRank) fail("a weight of {} is not supported", name);
    TensorView view = TensorView::dense(nullptr, *dtype, shape);
    if (!path) {
      static constexpr int64_t kZero = 0;
      view = TensorView::dense(&kZero, *dtype, shape);
      view.strides = {};
      return {view, nullptr};
    }
    if (!files_.contains(*path)) files_[*path] = map_file(*path);
    const SharedBytes& file = files_[*path];
    const int64_t size = view.element_count() * size_of(*dtype);
    if (offset + size > std::ssize(file.bytes)) fail("{}: the file is cut off", path->string());
    const SharedBytes part =
        aligned({file.bytes.subspan(offset, size), file.owner}, size_of(*dtype));
    return {TensorView::dense(part.bytes.data(), *dtype, shape), part.owner};
  }

  std::map<Path, SharedBytes> files_;
};

/// A CompiledProgram reads its sources when it is written, and by then the caller may have replaced
/// them. So the `.rush` is written at once.
std::tuple<SharedBytes, Report, CompiledProgram> compile_now(const std::vector<Archive>& archives,
                                                             CompileOptions options,
                                                             const nb::dict& samples,
                                                             const nb::object& progress) {
  const Callbacks callbacks(options, samples, progress);
  std::optional<CompiledProgram> program;
  SharedBytes image;
  interruptibly([&] {
    std::vector<ModelSource> sources(archives.size());
    std::ranges::transform(archives, sources.begin(), Mapper());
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
                     const nb::dict& samples, const nb::object& progress,
                     const LoadOptions& load_options, const nb::dict& ops, const nb::object& inputs,
                     const nb::object& oracle) {
  Kernels kernels(ops);
  VerifyOptions options = {compile_options, model_options(load_options, kernels.ops())};
  const Callbacks callbacks(options.compile, samples, progress);
  options.inputs = [&](const MethodInfo& method) { return samples_from(inputs, method).at(0); };
  options.expected = [&](std::span<const std::string> names) {
    return expected_from(oracle, names);
  };
  Verification result;
  try {
    interruptibly([&] { result = verify(Mapper()(archive), options); });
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

/// A row of the table, as `_options.Option` takes it.
nb::tuple to_tuple(const Option& row) {
  // In the order of Option::field's types.
  constexpr std::array<const char*, std::variant_size_v<decltype(row.field)>> kKinds = {
      "bool",  "integer",   "positive",    "number",     "name",
      "paths", "overrides", "calibration", "attachments"};
  const auto default_of = [&]<class T>(T* field) -> nb::object {
    if constexpr (std::is_same_v<T, bool>)
      return nb::bool_(*field != (row.form == Option::kNegated));
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>)
      return nb::cast(*field);
    return nb::none();
  };
  return nb::make_tuple(
      row.keyword, row.flag, row.value_name, kKinds[row.field.index()], row.help,
      row.form == Option::kNoneByDefault ? nb::none() : std::visit(default_of, row.field));
}

void set_option(const Option& row, nb::handle value) {
  const auto assign = [&]<class T>(T* field) {
    if constexpr (std::is_same_v<T, bool>) {
      *field = nb::cast<bool>(value) != (row.form == Option::kNegated);
    } else if constexpr (std::is_same_v<T, Option::Attachments>) {
      for (const auto [name, bytes] : nb::cast<nb::dict>(value))
        (*field)[nb::cast<std::string>(name)].assign(nb::bytes(bytes).c_str(), nb::len(bytes));
    } else if constexpr (!std::is_same_v<T, Option::Calibration>) {  // Callbacks lends that.
      *field = nb::cast<T>(value);
    }
  };
  std::visit(assign, row.field);
}

CompileOptions options_from(const nb::dict& values, const Path& scripts) {
  CompileOptions options;
  options.npu.search_path = {scripts};
  for (const Option& row : option_table(options)) {
    if (values.contains(row.keyword.c_str())) set_option(row, values[row.keyword.c_str()]);
  }
  // Exporting takes a while, so a wrong name is reported before it.
  check_choices(options);
  choose_backend(options);
  return options;
}

void bind_options(nb::module_& module) {
  nb::class_<CompileOptions>(module, "Options")
      .def_static("of", options_from)
      .def_rw("allows_custom_ops", &CompileOptions::allows_custom_ops);
  module.def("option_rows", [] {
    CompileOptions defaults;
    nb::list tuples;
    for (const Option& row : option_table(defaults)) tuples.append(to_tuple(row));
    return tuples;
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
  module.def("compile", compile_now, nb::arg("archives"), nb::arg("options"), nb::arg("samples"),
             nb::arg("progress"));
  module.def("verify", verify_now, nb::arg("archive"), nb::arg("options"), nb::arg("samples"),
             nb::arg("progress"), nb::arg("load_options"), nb::arg("ops"), nb::arg("inputs"),
             nb::arg("oracle"));
}

}  // namespace rushlight::python
