#include "inputs.h"

#include "frontend/description.h"
#include "frontend/errors.h"

namespace rushlight::python {
namespace {

void set_rank(size_t rank, const InputInfo& input, TensorView& view) {
  if (rank > kMaxRank) {
    fail("input '{}': expected {}, found {} dimensions", input.name, type_of(input), rank);
  }
  view.rank = static_cast<int>(rank);
}

void view_address(const nb::tuple& fields, const InputInfo& input, TensorView& view) {
  const auto sizes = nb::borrow<nb::tuple>(fields[1]);
  const auto strides = nb::borrow<nb::tuple>(fields[2]);
  view.data = PyLong_AsVoidPtr(fields[0].ptr());
  set_rank(sizes.size(), input, view);
  for (int dim = 0; dim < view.rank; ++dim) {
    view.sizes[dim] = nb::cast<int64_t>(sizes[dim]);
    view.strides[dim] = nb::cast<int64_t>(strides[dim]);
  }
}

}  // namespace

Inputs::Inputs(const MethodInfo& method, const nb::list& objects) : views_(objects.size()) {
  if (std::ssize(views_) != method.input_count()) throw nb::value_error("wrong input count");
  buffers_.held.reserve(views_.size());
  for (int i = 0; i < method.input_count(); ++i) {
    const InputInfo input = method.input(i);
    views_[i].dtype = input.dtype;
    if (const nb::handle object = objects[i]; nb::isinstance<nb::tuple>(object)) {
      view_address(nb::borrow<nb::tuple>(object), input, views_[i]);
    } else {
      view_buffer(object, input, views_[i]);
    }
  }
}

void Inputs::view_buffer(nb::handle array, const InputInfo& input, TensorView& view) {
  // A buffer is filled in where it stays, as an exporter may point it at its own fields.
  Py_buffer& buffer = buffers_.held.emplace_back();
  const int flags = PyBUF_STRIDES | (input.is_mutated ? PyBUF_WRITABLE : 0);
  if (PyObject_GetBuffer(array.ptr(), &buffer, flags) != 0) throw nb::python_error();
  if (buffer.itemsize != size_of(input.dtype)) throw nb::value_error("wrong element size");
  view.data = buffer.buf;
  set_rank(buffer.ndim, input, view);
  for (int dim = 0; dim < view.rank; ++dim) {
    view.sizes[dim] = buffer.shape[dim];
    view.strides[dim] = buffer.strides[dim] / buffer.itemsize;
  }
}

nb::tuple signature_of(const MethodInfo& method) {
  nb::list inputs;
  for (int i = 0; i < method.input_count(); ++i) {
    const InputInfo input = method.input(i);
    inputs.append(
        nb::make_tuple(to_str(input.name), to_str(name_of(input.dtype)), input.is_mutated));
  }
  nb::list outputs;
  for (int i = 0; i < method.output_count(); ++i) {
    outputs.append(to_str(name_of(method.output(i).dtype)));
  }
  return nb::make_tuple(to_str(method.call_structure()), inputs, outputs);
}

}  // namespace rushlight::python
