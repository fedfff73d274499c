#include "rushlight/model.h"

#include <mutex>
#include <optional>
#include <vector>

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "cli/description.h"
#include "cli/errors.h"
#include "cli/tensors.h"
#include "inputs.h"

namespace rushlight::python {
namespace {

nb::dlpack::dtype numpy_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_float(dtype) ? Code::Float : Code::Int;
  if (dtype == DType::kBool) code = Code::Bool;
  if (dtype == DType::kU8) code = Code::UInt;
  if (dtype == DType::kBF16) code = Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

nb::object to_numpy(SharedTensor tensor) {
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(std::move(tensor.owner)),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const TensorView& view = tensor.view;
  std::array<size_t, kMaxRank> shape{};
  std::ranges::copy(view.shape(), shape.begin());
  return nb::ndarray<nb::numpy>(view.data, view.rank, shape.data(), owner, nullptr,
                                numpy_dtype(view.dtype))
      .cast();
}

/// A model that Python threads may share. Nobody holds the GIL and the mutex at once, so they
/// cannot deadlock.
class SharedModel {
 public:
  SharedModel(const std::filesystem::path& path, int threads, const std::string& isa,
              const std::string& device)
      : model_(value_of(Model::open(path.c_str(), {threads, isa, device}))) {}
  SharedModel(const SharedBytes& image, int threads, const std::string& isa,
              const std::string& device)
      : image_(image), model_(value_of(Model::from_memory(image.bytes, {threads, isa, device}))) {}

  nb::list run(int method, const nb::list& objects) {
    const Inputs inputs(method_at(method), objects);
    std::vector<SharedTensor> outputs;
    {
      const nb::gil_scoped_release unlocked;
      const std::scoped_lock lock(mutex_);
      require_ok(model_.session().run(method, inputs.views()));
      outputs.reserve(model_.outputs().size());
      for (const TensorView& output : model_.outputs()) outputs.push_back(cli::copy_of(output));
    }
    nb::list arrays;
    for (SharedTensor& output : outputs) arrays.append(to_numpy(std::move(output)));
    return arrays;
  }

  void reset() {
    const nb::gil_scoped_release unlocked;
    const std::scoped_lock lock(mutex_);
    model_.reset();
  }

  nb::list method_names() const {
    nb::list names;
    for (int i = 0; i < program().method_count(); ++i) names.append(to_str(method_at(i).name()));
    return names;
  }

  int find_method(const std::optional<std::string>& name) const {
    return value_of(name ? program().find_method(*name) : model_.default_method());
  }

  nb::dict attachments() const {
    nb::dict all;
    for (int i = 0; i < program().attachment_count(); ++i) {
      const std::string_view name = program().attachment_name(i);
      const std::string_view bytes = value_of(program().attachment(name));
      all[to_str(name)] = nb::bytes(bytes.data(), bytes.size());
    }
    return all;
  }

  nb::tuple signature(int index) const { return signature_of(method_at(index)); }
  std::string inspect() const { return cli::to_json(program()).text(); }
  int threads() const { return model_.thread_count(); }
  nb::str isa() const { return to_str(model_.isa()); }
  nb::str device() const { return to_str(model_.device() != nullptr ? model_.device()->name : ""); }

 private:
  const Program& program() const { return model_.program(); }

  MethodInfo method_at(int index) const {
    if (index < 0 || index >= program().method_count()) throw nb::index_error("no such method");
    return program().method(index);
  }

  SharedBytes image_;
  Model model_;
  std::mutex mutex_;
};

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<SharedModel>(module, "Model")
      .def(nb::init<const SharedBytes&, int, const std::string&, const std::string&>())
      .def(nb::init<const std::filesystem::path&, int, const std::string&, const std::string&>())
      .def("run", &SharedModel::run)
      .def("reset", &SharedModel::reset)
      .def("method_names", &SharedModel::method_names)
      .def("find_method", &SharedModel::find_method, nb::arg("name").none())
      .def("signature", &SharedModel::signature)
      .def("attachments", &SharedModel::attachments)
      .def("inspect", &SharedModel::inspect)
      .def("threads", &SharedModel::threads)
      .def("device", &SharedModel::device)
      .def("isa", &SharedModel::isa);
}

}  // namespace rushlight::python
