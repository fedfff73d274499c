#include <nanobind/stl/vector.h>

#include "shared_task.h"
#include "tasks/text/text_stream.h"

namespace rushlight::python {
namespace {

void bind_text(nb::module_& module) {
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def("__init__",
           [](Tokenizer* self, const nb::bytes& json) { new (self) Tokenizer(view_of(json)); })
      .def("encode",
           [](const Tokenizer& self, const nb::bytes& text, bool adds_special_tokens) {
             return self.encode(view_of(text), adds_special_tokens);
           })
      .def("encode_pair",
           [](const Tokenizer& self, const nb::bytes& first, const nb::bytes& second) {
             const Encoding encoding = self.encode_pair(view_of(first), view_of(second));
             return nb::make_tuple(encoding.tokens, encoding.types);
           })
      .def("decode", [](const Tokenizer& self, const std::vector<Token>& tokens) {
        return self.decode(tokens);
      });
  module.def("check_spellings", [](const std::string& json) {
    const tasks::Spellings spellings(JsonDocument(json).root());
  });
}

}  // namespace

void bind_encoders(nb::module_& module) { bind_text(module); }

}  // namespace rushlight::python
