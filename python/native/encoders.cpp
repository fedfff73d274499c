#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "rushlight/classifier.h"
#include "rushlight/embedder.h"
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

template <class Input>
nb::object embed_all(Shared<Embedder>& self, const std::vector<Input>& inputs) {
  Embeddings rows = self.result_of([&](Embedder& task) { return task.embed(inputs); });
  rows.values.reserve(1);  // An array needs an address, even if it is empty.
  return nb::ndarray<nb::numpy, float>(rows.values.data(),
                                       {inputs.size(), static_cast<size_t>(rows.width)})
      .cast(nb::rv_policy::copy);
}

nb::object embed_texts(Shared<Embedder>& self, const std::vector<nb::bytes>& given) {
  std::vector<std::string> texts;
  texts.reserve(given.size());
  for (const nb::bytes& text : given) texts.emplace_back(view_of(text));
  return embed_all(self, texts);
}

nb::list labels_as_list(const Classification& labels) {
  nb::list result;
  for (const auto& [label, score] : labels) result.append(nb::make_tuple(to_str(label), score));
  return result;
}

nb::list classify_image(Shared<Classifier>& self, const Image& image) {
  return labels_as_list(self.result_of([&](Classifier& task) { return task.classify(image); }));
}

nb::list classify_texts(Shared<Classifier>& self,
                        const std::vector<std::pair<nb::bytes, std::optional<nb::bytes>>>& given) {
  std::vector<TextInput> inputs;
  for (const auto& [text, pair] : given) {
    inputs.push_back({std::string(view_of(text))});
    if (pair) inputs.back().pair = view_of(*pair);
  }
  nb::list results;
  for (const Classification& labels :
       self.result_of([&](Classifier& task) { return task.classify(inputs); }))
    results.append(labels_as_list(labels));
  return results;
}

}  // namespace

void bind_encoders(nb::module_& module) {
  bind_text(module);
  bind_task<Embedder>(module, "Embedder")
      .def("takes_images", [](const Shared<Embedder>& self) { return self.task().takes_images(); })
      .def("embed_texts", embed_texts)
      .def("embed_images", embed_all<Image>);
  bind_task<Classifier>(module, "Classifier")
      .def("takes_images",
           [](const Shared<Classifier>& self) { return self.task().takes_images(); })
      .def("classify_texts", classify_texts)
      .def("classify_image", classify_image);
}

}  // namespace rushlight::python
