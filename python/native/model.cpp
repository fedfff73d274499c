#include "rushlight/model.h"

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "frontend/description.h"
#include "frontend/errors.h"
#include "inputs.h"
#include "kernels.h"
#include "outputs.h"
#include "sharing.h"
#include "torch_tensors.h"

namespace rushlight::python {
namespace {

using Paths = std::vector<std::filesystem::path>;

ModelOptions with_plugins(ModelOptions options, const Paths& plugins) {
  for (const std::filesystem::path& path : plugins) options.plugins.push_back(path.c_str());
  return options;
}

class SharedModel {
 public:
  SharedModel(Source source, const LoadOptions& options, const nb::dict& ops, const Paths& plugins)
      : source_(std::move(source)),
        kernels_(ops),
        model_(open_model(source_, with_plugins(model_options(options, kernels_.ops()), plugins))),
        turns_(model_) {}

  nb::list run(int method, const nb::list& objects) {
    return call(method, Inputs(method_at(method), objects).views()).release(to_numpy);
  }

  nb::object run_on_torch(int method, const nb::tuple& objects) {
    const TorchTensors* torch = TorchTensors::find();
    const MethodInfo info = method_at(method);
    const int count = info.input_count();
    if (torch == nullptr || count == 0 || std::cmp_not_equal(objects.size(), count))
      return nb::none();
    std::vector<TensorView> views(count);
    for (int i = 0; i < count; ++i) {
      const InputInfo input = info.input(i);
      if (input.is_mutated || !torch->read(objects[i], input.dtype, views[i])) return nb::none();
    }
    return call(method, views).release(std::bind_front(&TorchTensors::wrap, torch));
  }

  void reset() {
    turns_.take([&] { model_.reset(); });
  }

  nb::bytes save_state(const std::string& prefix) {
    std::vector<std::byte> saved;
    turns_.take([&] {
      saved.resize(model_.session().saved_state_size(prefix));
      require_ok(model_.session().save_state(saved, prefix));
    });
    return nb::bytes(saved.data(), saved.size());
  }

  void restore_state(const nb::bytes& saved) {
    const std::span bytes(static_cast<const std::byte*>(saved.data()), saved.size());
    turns_.take([&] { require_ok(model_.session().restore_state(bytes)); });
  }

  void cancel() { model_.cancel(); }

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
  std::string inspect() const { return Json::object(json_members(program())).text(); }
  int threads() const { return model_.thread_count(); }
  nb::str isa() const { return to_str(model_.isa()); }
  nb::str device() const { return to_str(model_.device() != nullptr ? model_.device()->name : ""); }
  nb::str fallback_reason() const { return to_str(model_.fallback_reason()); }

 private:
  const Program& program() const { return model_.program(); }

  Outputs call(int method, std::span<const TensorView> inputs) {
    Outputs outputs(method_at(method));
    turns_.take([&] {
      const Status status = model_.session().run(method, inputs, outputs.buffers());
      kernels_.rethrow();
      require_ok(status);
      outputs.collect(model_.outputs());
    });
    return outputs;
  }

  MethodInfo method_at(int index) const {
    if (index < 0 || index >= program().method_count()) throw nb::index_error("no such method");
    return program().method(index);
  }

  Source source_;
  Kernels kernels_;
  Model model_;
  Turns turns_;
};

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<SharedModel>(module, "Model")
      .def(nb::init<Source, const LoadOptions&, const nb::dict&, const Paths&>())
      .def("run", &SharedModel::run)
      .def("run_on_torch", &SharedModel::run_on_torch)
      .def("reset", &SharedModel::reset)
      .def("save_state", &SharedModel::save_state)
      .def("restore_state", &SharedModel::restore_state)
      .def("cancel", &SharedModel::cancel)
      .def("fallback_reason", &SharedModel::fallback_reason)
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
