// Labels for an image, a text or a pair of texts, from a model that `rushlight-export` wrote.
// Failures throw Error.
//
//   rushlight::Classifier classifier(rushlight::Model::open("resnet.rush"));
//   std::string best = classifier.classify(rushlight::read_image("photo.jpg"))[0].label;
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rushlight/image.h"
#include "rushlight/model.h"

namespace rushlight {

struct LabelScore {
  std::string label;
  float score = 0;
};

/// Every label, best first.
using Classification = std::vector<LabelScore>;

/// A text, or a pair such as a query and a passage to rank.
struct TextInput {
  std::string text;
  std::optional<std::string> pair = {};
};

/// One call at a time.
class Classifier {
 public:
  explicit Classifier(Result<Model> model);
  Classifier(Classifier&& other) noexcept;
  Classifier& operator=(Classifier&& other) noexcept;
  ~Classifier();

  Classification classify(const Image& image);
  Classification classify(const TextInput& input);
  /// The same for each input, in batches.
  std::vector<Classification> classify(std::span<const TextInput> inputs);

  bool takes_images() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rushlight
