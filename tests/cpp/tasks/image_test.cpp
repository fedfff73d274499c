// What only C++ can get wrong. tests/python compares with Pillow and transformers.
#include "rushlight/image.h"

#include <string>

#include <gmock/gmock.h>

#include "tasks/image/preprocessor.h"

namespace rushlight::tasks {
namespace {

Preprocessor preprocessor_with(const std::string& geometry) {
  return Preprocessor(JsonDocument(R"({"pixel_steps": {"channels": "BGR", )" + geometry +
                                   R"("rescale": 0.5, "mean": [0, 1, 2], "std": [1, 1, 2]}})")
                          .root());
}

auto fails_with(const char* text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

TEST(Preprocessor, OutlivesItsSettingsAndGivesPlanes) {
  const PixelValues found = preprocessor_with("")({2, 1, {8, 4, 2, 12, 6, 10}});
  EXPECT_THAT(found.shape, testing::ElementsAre(3, 1, 2));
  EXPECT_THAT(found.values, testing::ElementsAre(1, 5, 1, 2, 1, 2));
}

TEST(Preprocessor, RefusesAnImageThatContradictsItself) {
  const Preprocessor preprocess = preprocessor_with("");
  EXPECT_THAT([&] { preprocess({2, 2, {1, 2, 3}}); }, fails_with("expected 12 bytes"));
  EXPECT_THAT([&] { preprocess({-1, -1, {1, 2, 3}}); }, fails_with("found -1 x -1 pixels"));
}

// Weights add up to one. Under the sanitizers, this also shows that each window stays in its line.
TEST(Preprocessor, KeepsAPlainColourAtAnySize) {
  for (const char* filter : {"nearest", "bilinear", "bicubic", "lanczos"}) {
    for (const char* arithmetic : {"torch", "pillow", "pillow12", "float"}) {
      const Preprocessor preprocess =
          preprocessor_with(std::string(R"("resize": {"shortest_edge": 9, "filter": ")") + filter +
                            R"(", "arithmetic": ")" + arithmetic +
                            R"("}, "crop": {"height": 8, "width": 7, "rounding": "even"}, )");
      for (const int width : {1, 2, 9, 10, 64}) {
        for (const int height : {1, 8, 9, 150}) {
          const Image image = {width, height, std::vector<uint8_t>(3 * width * height, 200)};
          const std::vector<float> values = preprocess(image).values;
          EXPECT_THAT(std::vector(values.begin(), values.begin() + 8 * 7),
                      testing::Each(testing::FloatNear(100, 1e-3)));
        }
      }
    }
  }
}

// The libraries leave by longjmp, which must free all that they hold.
TEST(DecodeImage, ThrowsForAFileThatEndsEarly) {
  for (const std::string_view file : {"\xFF\xD8\xFF\xE1", "\x89PNG\r\n\x1A\n"})
    EXPECT_THAT([&] { decode_image(std::as_bytes(std::span(file))); }, fails_with("is cut off"));
}

}  // namespace
}  // namespace rushlight::tasks
