#include "rushlight/compiler.h"

#include <optional>
#include <tuple>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "cli/files.h"
#include "cli/tensors.h"
#include "compiler/import/aten/op_table.h"
#include "compiler/write/atomic_file.h"

namespace rushlight::python {
namespace {

using Path = std::filesystem::path;
/// The method's name, the archive's path, and what to call the archive in messages.
using Source = std::tuple<std::string, Path, Path>;

/// A CompiledProgram reads its sources when it is written, and by then the caller may have replaced
/// them. So it is written at once.
SharedBytes compile_now(const std::vector<Source>& archives, const std::string& backend,
                        bool fallback, bool optimize, bool share_state,
                        const std::optional<Path>& spill) {
  std::vector<ModelSource> sources;
  sources.reserve(archives.size());
  for (const auto& [method, path, label] : archives) {
    sources.push_back({method, label, cli::map_file(path)});
  }
  const CompiledProgram program = compile(
      sources,
      {.backend = backend, .fallback = fallback, .optimize = optimize, .share_state = share_state});
  if (!spill) return program.serialize();
  program.save(*spill);
  return cli::map_file(*spill);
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
  module.def("compile", compile_now, nb::arg("archives"), nb::arg("backend"), nb::arg("fallback"),
             nb::arg("optimize"), nb::arg("share_state"), nb::arg("spill").none(), WithoutGil());
}

}  // namespace rushlight::python
