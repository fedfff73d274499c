// The embedder and the classifier in C.
#include "rushlight/classifier.h"
#include "rushlight/embedder.h"
#include "tasks/c_api/handle.h"

namespace rushlight::tasks {
namespace {

struct Embedding final : TaskState {
  static constexpr std::string_view kName = "an embedder";

  explicit Embedding(Model model) : embedder(std::move(model)) {}

  void keep(Embeddings found, const float** rows, size_t* width) {
    latest = std::move(found);
    *given(rows, "a place for the rows") = latest.values.data();
    *given(width, "a place for their width") = static_cast<size_t>(latest.width);
  }

  Embedder embedder;
  Embeddings latest;
};

struct Classifying final : TaskState {
  static constexpr std::string_view kName = "a classifier";

  explicit Classifying(Model model) : classifier(std::move(model)) {}

  void keep(std::vector<Classification> found, const rushlight_label** labels, size_t* count) {
    latest = std::move(found);
    views.clear();
    for (const Classification& row : latest) {
      for (const LabelScore& each : row) views.push_back({each.label.c_str(), each.score});
    }
    *given(labels, "a place for the labels") = views.data();
    *given(count, "a place for their count") = latest.empty() ? 0 : latest[0].size();
  }

  Classifier classifier;
  std::vector<Classification> latest;
  std::vector<rushlight_label> views;
};

Image image_of(const rushlight_image& c) {
  if (c.width < 1 || c.height < 1)
    fail("expected an image with some pixels, found {} by {}", c.width, c.height);
  const std::span pixels =
      given(c.pixels, size_t{3} * static_cast<size_t>(c.width) * c.height, "the pixels");
  return {c.width, c.height, {pixels.begin(), pixels.end()}};
}

}  // namespace
}  // namespace rushlight::tasks

using namespace rushlight::tasks;

rushlight_status rushlight_make_embedder(rushlight_model* model, rushlight_task** task) {
  return make_task<Embedding>(model, task);
}

rushlight_status rushlight_make_classifier(rushlight_model* model, rushlight_task** task) {
  return make_task<Classifying>(model, task);
}

rushlight_status rushlight_embed(rushlight_task* embedder, const char* const* texts, size_t count,
                                 const float** rows, size_t* width) {
  return call_task<Embedding>(embedder, [&](Embedding& state) {
    std::vector<std::string> own;
    for (const char* text : given(texts, count, "the texts"))
      own.emplace_back(given(text, "a text"));
    state.keep(state.embedder.embed(own), rows, width);
  });
}

rushlight_status rushlight_embed_images(rushlight_task* embedder, const rushlight_image* images,
                                        size_t count, const float** rows, size_t* width) {
  return call_task<Embedding>(embedder, [&](Embedding& state) {
    std::vector<rushlight::Image> own;
    for (const rushlight_image& image : given(images, count, "the images"))
      own.push_back(image_of(image));
    state.keep(state.embedder.embed(own), rows, width);
  });
}

rushlight_status rushlight_classify(rushlight_task* classifier, const char* const* texts,
                                    const char* const* pairs, size_t count,
                                    const rushlight_label** labels, size_t* label_count) {
  return call_task<Classifying>(classifier, [&](Classifying& state) {
    std::vector<rushlight::TextInput> inputs;
    for (const char* text : given(texts, count, "the texts")) {
      inputs.push_back({given(text, "a text")});
      if (pairs != nullptr) inputs.back().pair = given(pairs[inputs.size() - 1], "a second text");
    }
    state.keep(state.classifier.classify(inputs), labels, label_count);
  });
}

rushlight_status rushlight_classify_image(rushlight_task* classifier, const rushlight_image* image,
                                          const rushlight_label** labels, size_t* label_count) {
  return call_task<Classifying>(classifier, [&](Classifying& state) {
    state.keep({state.classifier.classify(image_of(*given(image, "an image")))}, labels,
               label_count);
  });
}
