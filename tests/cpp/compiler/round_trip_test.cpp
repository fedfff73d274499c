// Programs that are drawn from a seed come back, from text and from a file, as they went in.
#include <algorithm>
#include <cmath>
#include <random>

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "compiler/text/text.h"
#include "support.h"

namespace rushlight::testing {
namespace {

// Inputs of any signature, and results that are constants of any dtype and shape.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {
    std::vector<std::string> parameters(between(1, 4));
    for (std::string& parameter : parameters) parameter = add_input();
    std::vector<std::string> names(between(1, 5));
    for (std::string& name : names) name = add_constant();
    text = fmt::format("{}graph({}) {{\n{}return {} }}", symbols_, fmt::join(parameters, ", "),
                       body_, fmt::join(names, ", "));
  }

  std::string text;
  std::vector<InputInfo> inputs;
  std::vector<std::vector<double>> results;

 private:
  int between(int least, int most) {
    return least + static_cast<int>(random_() % (most - least + 1));
  }

  DType any_dtype() { return static_cast<DType>(between(0, kDTypeCount - 1)); }

  std::string add_input() {
    InputInfo& input = inputs.emplace_back(InputInfo{.dtype = any_dtype(), .rank = between(0, 4)});
    std::vector<std::string> sizes;
    for (DimInfo& dim : std::span(input.dims).first(input.rank)) {
      dim.min = dim.max = dim.example = between(1, 3);
      sizes.push_back(std::to_string(dim.min));
      if (between(0, 1) == 0) continue;
      dim.max += between(1, 1000);
      sizes.back() = fmt::format("s{}_{}", inputs.size(), sizes.size());
      symbols_ += fmt::format("symbol {} in [{}, {}] example {} stage 0\n", sizes.back(), dim.min,
                              dim.max, dim.example);
    }
    return fmt::format("%x{}: {}[{}]", inputs.size(), name_of(input.dtype), fmt::join(sizes, ", "));
  }

  // Random bits, so subnormal numbers and infinities too. A double must hold it, and equal itself.
  double any_element(DType dtype) {
    while (true) {
      const uint64_t bits = random_() & (dtype == DType::kBool ? 1 : ~uint64_t{0});
      if (dtype == DType::kI64) return static_cast<double>(static_cast<int64_t>(bits) >> 11);
      const Scalar element = load(TensorView::dense(&bits, dtype, {}), 0);
      if (const double value = convert(element, dtype, DType::kF64).real(); !std::isnan(value))
        return value;
    }
  }

  std::string add_constant() {
    const DType dtype = any_dtype();
    std::vector<int> shape(between(0, 3));
    int count = 1;
    for (int& size : shape) count *= size = between(0, 5);
    std::vector<std::string> literals;
    for (double& element : results.emplace_back(count)) {
      element = any_element(dtype);
      literals.push_back(is_float(dtype) ? fmt::format("{}", element)
                                         : fmt::format("{:.0f}", element));
    }
    std::string name = fmt::format("%y{}", results.size());
    body_ += fmt::format("{} = constant() {{value = {}[{}]({})}}\n", name, name_of(dtype),
                         fmt::join(shape, ", "), fmt::join(literals, ", "));
    return name;
  }

  std::mt19937_64 random_;
  std::string symbols_;
  std::string body_;
};

TEST(RoundTrip, WhatIsWrittenIsRead) {
  const std::array<int64_t, 81> zeros{};
  for (unsigned seed = 0; seed < 200; ++seed) {
    const RandomProgram drawn(seed);
    SCOPED_TRACE(drawn.text);
    const std::string printed = print(*parse_graph(drawn.text));
    EXPECT_EQ(print(*parse_graph(printed)), printed);

    Runner model(printed, seed % 2 == 0 ? "cpu" : "reference");
    std::vector<TensorView> inputs;
    for (const InputInfo& expected : drawn.inputs) {
      const InputInfo found = model->program().method(0).input(static_cast<int>(inputs.size()));
      EXPECT_EQ(found.dtype, expected.dtype);
      ASSERT_EQ(found.rank, expected.rank);
      std::vector<int64_t> shape(found.rank);
      for (int i = 0; i < found.rank; ++i) {
        const auto fields = [&](const InputInfo& input) {
          return std::array{input.dims[i].min, input.dims[i].max, input.dims[i].example};
        };
        EXPECT_EQ(fields(found), fields(expected));
        shape[i] = expected.dims[i].example;
      }
      inputs.push_back(TensorView::dense(zeros.data(), expected.dtype, shape));
    }
    EXPECT_EQ(model.run(inputs), drawn.results);
  }
}

}  // namespace
}  // namespace rushlight::testing
