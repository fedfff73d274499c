#include "torch_tensors.h"

#include <algorithm>

namespace rushlight::python {
namespace {

struct Version {
  uint32_t major = nb::dlpack::major_version;
  uint32_t minor = nb::dlpack::minor_version;
};

// DLManagedTensorVersioned.
struct ManagedTensor {
  Version version;
  void* context;
  void (*release)(ManagedTensor* self);
  uint64_t flags;
  nb::dlpack::dltensor tensor;
};

struct LentTensor {
  ManagedTensor managed;
  SharedTensor shared;
};

}  // namespace

// DLPackExchangeAPI. A function returns 0, or else sets a Python exception.
struct TorchTensors::Table {
  Version version;
  const void* older_table;
  void (*unused[2])();
  int (*wrap)(ManagedTensor* tensor, PyObject** object);
  int (*read)(PyObject* object, nb::dlpack::dltensor* tensor);  // May be null.
};

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_float(dtype) ? Code::Float : Code::Int;
  if (dtype == DType::kBool) code = Code::Bool;
  if (dtype == DType::kU8) code = Code::UInt;
  if (dtype == DType::kBF16) code = Code::Bfloat;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

const TorchTensors* TorchTensors::find() {
  static TorchTensors found;
  if (!found.class_.is_valid()) {
    static const nb::handle name = nb::str("torch").release();
    const nb::handle torch = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
    if (!torch.is_valid() || !nb::hasattr(torch, "Tensor")) return nullptr;
    nb::object tensor_class = torch.attr("Tensor");
    const nb::object capsule = nb::getattr(tensor_class, "__dlpack_c_exchange_api__", nb::none());
    constexpr const char* kCapsuleName = "dlpack_exchange_api";
    if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName) != 0) {
      const auto* table = static_cast<Table*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
      found.is_negated_ = nb::getattr(tensor_class, "is_neg").release();
      if (table->version.major == Version().major && table->read != nullptr) found.table_ = table;
    }
    found.class_ = tensor_class.release();
  }
  return found.table_ != nullptr ? &found : nullptr;
}

bool TorchTensors::read(nb::handle object, DType dtype, TensorView& view) const {
  if (!object.type().is(class_)) return false;
  // DLPack has no word for a view that stores its values with the wrong sign.
  if (!is_negated_(object).is(Py_False)) return false;
  nb::dlpack::dltensor tensor;
  if (table_->read(object.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  if (tensor.device.device_type != nb::device::cpu::value || tensor.dtype != dlpack_dtype(dtype) ||
      tensor.data == nullptr || tensor.ndim > kMaxRank) {
    return false;
  }
  view.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  view.dtype = dtype;
  view.rank = tensor.ndim;
  std::copy_n(tensor.shape, view.rank, view.sizes.begin());
  std::copy_n(tensor.strides, view.rank, view.strides.begin());
  return true;
}

nb::object TorchTensors::wrap(SharedTensor tensor) const {
  auto* lent = new LentTensor{.shared = std::move(tensor)};
  TensorView& view = lent->shared.view;
  lent->managed = {
      .context = lent,
      .release = [](ManagedTensor* self) { delete static_cast<LentTensor*>(self->context); },
      .tensor = {.data = view.data,
                 .device = {nb::device::cpu::value},
                 .ndim = view.rank,
                 .dtype = dlpack_dtype(view.dtype),
                 .shape = view.sizes.data(),
                 .strides = view.strides.data()}};
  PyObject* object = nullptr;
  if (table_->wrap(&lent->managed, &object) != 0) throw nb::python_error();
  return nb::steal(object);
}

}  // namespace rushlight::python
