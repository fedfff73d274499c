// Vectors for texts, from an encoder that `rushlight-export` wrote. Failures throw Error.
//
//   rushlight::Embedder embedder(rushlight::Model::open("minilm.rush"));
//   const std::vector<std::string> texts = {"How do I make bread?", "Knead the dough."};
//   std::vector<float> rows = embedder.embed(texts).values;
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rushlight/image.h"
#include "rushlight/model.h"

namespace rushlight {

struct Embeddings {
  /// A row of `width` numbers for each input.
  std::vector<float> values;
  int64_t width = 0;
  /// How many tokens were read, once the texts were truncated.
  int64_t tokens = 0;
};

/// One call at a time.
class Embedder {
 public:
  explicit Embedder(Result<Model> model);
  Embedder(Embedder&& other) noexcept;
  Embedder& operator=(Embedder&& other) noexcept;
  ~Embedder();

  /// With the model's own truncation, pooling and normalisation. The texts must be UTF-8.
  Embeddings embed(std::span<const std::string> texts);
  /// For an image backbone.
  Embeddings embed(std::span<const Image> images);

  bool takes_images() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rushlight
