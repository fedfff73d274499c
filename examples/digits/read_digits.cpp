// Reads handwritten digits with a compiled model. It links only the runtime, as an application
// would, and `classify` is all that it takes to call a model.
//
//   read_digits digits.rush samples.txt

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <fstream>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "rushlight/model.h"

namespace {

constexpr int kSide = 8;
constexpr int kDigitCount = 10;
constexpr float kTolerance = 1e-4F;

using Image = std::array<std::array<float, kSide>, kSide>;

struct Answer {
  int digit = 0;
  float probability = 0;
};

struct Sample {
  Image image{};
  int label = 0;
  Answer from_pytorch;
  Answer from_rushlight;
};

rushlight::Result<Answer> classify(rushlight::Model& model, const Image& image) {
  const auto input =
      rushlight::TensorView::dense(image.data(), rushlight::DType::kF32, {1, 1, kSide, kSide});
  RUSHLIGHT_TRY(model.run({&input, 1}));
  const std::span probabilities(model.outputs()[0].as<const float>(), kDigitCount);
  const auto best = std::ranges::max_element(probabilities);
  return Answer{.digit = static_cast<int>(best - probabilities.begin()), .probability = *best};
}

/// Empty if the file is missing or malformed.
std::vector<Sample> read_samples(const char* path) {
  std::vector<Sample> samples;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    std::istringstream fields(line);
    Sample& sample = samples.emplace_back();
    fields >> sample.label >> sample.from_pytorch.digit >> sample.from_pytorch.probability;
    for (auto& row : sample.image) {
      for (float& pixel : row) fields >> pixel;
    }
    if (!fields) return {};
  }
  return samples;
}

/// Draws the samples side by side, each with its answer below.
void draw(std::span<const Sample> samples) {
  constexpr std::array kShades = {"  ", "░░", "▒▒", "▓▓", "██"};
  for (size_t y = 0; y < kSide; ++y) {
    for (const Sample& sample : samples) {
      for (const float pixel : sample.image[y]) {
        std::fputs(kShades[std::lround(std::clamp(pixel, 0.0F, 16.0F) / 4)], stdout);
      }
    }
    std::puts("");
  }
  for (const Sample& sample : samples) {
    const Answer& answer = sample.from_rushlight;
    std::printf("  read %d %5.1f%% ", answer.digit, 100 * answer.probability);
  }
  std::puts("");
  for (const Sample& sample : samples) {
    const bool right = sample.label == sample.from_rushlight.digit;
    std::printf("  label %d %-6s", sample.label, right ? "✓     " : "✗     ");
  }
  std::puts("\n");
}

bool agrees_with_pytorch(const Sample& sample) {
  return sample.from_rushlight.digit == sample.from_pytorch.digit &&
         std::abs(sample.from_rushlight.probability - sample.from_pytorch.probability) < kTolerance;
}

int fail(const std::string& message) {
  std::fprintf(stderr, "error: %s\n", message.c_str());
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: read_digits MODEL.rush SAMPLES.txt\n", stderr);
    return 2;
  }
  auto model = rushlight::Model::open(argv[1], {.threads = 1});
  if (!model.ok()) return fail(model.status().message());
  std::vector<Sample> samples = read_samples(argv[2]);
  if (samples.empty()) return fail(std::string(argv[2]) + ": expected lines of 67 numbers");

  std::vector<double> microseconds;
  for (Sample& sample : samples) {
    const auto start = std::chrono::steady_clock::now();
    const auto answer = classify(*model, sample.image);
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    if (!answer.ok()) return fail(answer.status().message());
    sample.from_rushlight = *answer;
    microseconds.push_back(took.count());
  }
  std::ranges::sort(microseconds);

  constexpr size_t kAcross = 5;
  const size_t shown = std::min(samples.size(), 2 * kAcross);
  for (size_t first = 0; first < shown; first += kAcross) {
    draw(std::span(samples).subspan(first, std::min(kAcross, shown - first)));
  }
  const auto right = std::ranges::count_if(
      samples, [](const Sample& sample) { return sample.from_rushlight.digit == sample.label; });
  const auto agreeing = std::ranges::count_if(samples, agrees_with_pytorch);
  std::printf("Correct          %td of %zu digits held out from training\n", right, samples.size());
  std::printf("Same as PyTorch  %td of %zu, to %g in probability\n", agreeing, samples.size(),
              kTolerance);
  std::printf("Latency          %.1f µs a digit (median; 1 thread, %s)\n",
              microseconds[microseconds.size() / 2], std::string(model->isa()).c_str());
  return agreeing == std::ssize(samples) ? 0 : fail("some answers differ from PyTorch's");
}
