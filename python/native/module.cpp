#include <exception>

#include "bindings.h"
#include "frontend/errors.h"
#include "interrupts.h"
#include "rushlight/version.h"

namespace rushlight::python {
namespace {

template <class... Details>
void set_error(const char* type, const char* message, const Details&... details) {
  const nb::object error_class = nb::module_::import_("rushlight._errors").attr(type);
  PyErr_SetObject(error_class.ptr(), error_class(to_str(message), details...).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const UnsupportedOpsError& error) {
    nb::list ops;
    for (const std::string& op : error.ops()) ops.append(to_str(op));
    set_error("UnsupportedOpsError", error.what(), ops);
  } catch (const Error& error) {
    set_error("Error", error.what());
  } catch (const UsageError& error) {
    set_error("Error", error.what());
  }
}

}  // namespace

nb::str to_str(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace rushlight::python

NB_MODULE(_native, module) {
  namespace python = rushlight::python;
  // A model that is still held at exit, by a daemon thread or a traceback, is not a leak.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::translate);
  module.attr("VERSION") = rushlight::kVersion;
  python::find_main_thread();
  python::bind_compiler(module);
  python::bind_model(module);
  python::bind_tables(module);
  python::bind_encoders(module);
  python::bind_images(module);
  python::bind_templates(module);
  python::bind_generator(module);
  python::bind_transcriber(module);
}
