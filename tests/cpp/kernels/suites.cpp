#include "kernels/suites.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace rushlight::test {
namespace {

constexpr Suite kSuites[] = {
    {"arg_reduce", arg_reduce_cases},
    {"attention", attention_cases},
    {"bag", bag_cases},
    {"conv2d", conv2d_cases},
    {"copy", copy_cases},
    {"depthwise_conv2d", depthwise_conv2d_cases},
    {"dequantizing_linear", dequantizing_linear_cases},
    {"dequantizing_take", dequantizing_take_cases},
    {"dynamic_linear", dynamic_linear_cases},
    {"fft", fft_cases},
    {"gather", gather_cases},
    {"grid_sample", grid_sample_cases},
    {"group_norm", group_norm_cases},
    {"grouped_dequantizing_linear", grouped_dequantizing_linear_cases},
    {"grouped_integer_linear", grouped_integer_linear_cases},
    {"grouped_linear", grouped_linear_cases},
    {"int8_attention", int8_attention_cases},
    {"integer_conv2d", integer_conv2d_cases},
    {"integer_depthwise_conv2d", integer_depthwise_conv2d_cases},
    {"integer_linear", integer_linear_cases},
    {"integer_map", integer_map_cases},
    {"integer_pool2d", integer_pool2d_cases},
    {"integer_stem_conv2d", integer_stem_conv2d_cases},
    {"inverse_real_fft", inverse_real_fft_cases},
    {"iota", iota_cases, false},
    {"layer_norm", layer_norm_cases},
    {"linear", linear_cases},
    {"lookup", lookup_cases},
    {"lu", lu_cases},
    {"map", map_cases},
    {"map_reduce", map_reduce_cases},
    {"matmul", matmul_cases},
    {"nms", nms_cases, false},
    {"nonzero", nonzero_cases, false},
    {"pool2d", pool2d_cases},
    {"quantize_rows", quantize_rows_cases},
    {"random", random_cases},
    {"recurrence", recurrence_cases},
    {"reduce", reduce_cases},
    {"resample", resample_cases},
    {"rms_norm", rms_norm_cases},
    {"scan", scan_cases},
    {"scatter", scatter_cases, false},
    {"search", search_cases},
    {"softmax", softmax_cases},
    {"sort", sort_cases},
    {"stem_conv2d", stem_conv2d_cases},
    {"take", take_cases},
    {"triangular_solve", triangular_solve_cases},
};

class GuardedAllocator final : public Allocator {
 public:
  void* allocate(size_t bytes) override { return (memory_ = guarded_memory(bytes)).get(); }
  void release(void* /*memory*/, size_t /*bytes*/) override { memory_.reset(); }

 private:
  std::shared_ptr<std::byte> memory_;
};

bool is_close(double found, double expected, const Tolerance& tolerance) {
  if (std::isnan(expected)) return std::isnan(found);
  if (std::isinf(expected)) return found == expected;
  return std::abs(found - expected) <= tolerance.absolute + tolerance.relative * std::abs(expected);
}

}  // namespace

std::span<const Suite> suites() { return kSuites; }

std::string text_of(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

std::span<const Kernel> kernels_of(const KernelLibrary& library) {
  return {library.kernels, library.count};
}

const Kernel& kernel_named(const KernelLibrary& library, std::string_view name) {
  return *std::ranges::find(kernels_of(library), name, &Kernel::name);
}

Outcome run(const Kernel& kernel, const Case& test, Executor& executor) {
  const Operand output = test.output.clone();
  std::vector<TensorView> inputs(test.inputs.size());
  std::ranges::transform(test.inputs, inputs.begin(), &Operand::view);
  if (test.is_in_place) inputs.insert(inputs.begin(), output.view());
  std::vector<Operand> further;
  std::vector<TensorView> outputs = {output.view()};
  for (const Operand& other : test.further_outputs) {
    outputs.push_back(further.emplace_back(other.clone()).view());
  }
  GuardedAllocator allocator;
  Block scratch(allocator);
  return {output,
          kernel.run({{inputs, outputs, test.integers, test.reals, test.expression},
                      &executor,
                      &scratch,
                      &kernel}),
          further};
}

::testing::AssertionResult matches(const Operand& found, const Operand& expected,
                                   const Tolerance& tolerance) {
  // With the elements made equal, what is left to differ is the memory between and around them.
  const Operand rest = found.clone();
  const DType dtype = expected.view().dtype;
  const int64_t bytes = size_of(dtype);
  int64_t position = 0;
  for (const int64_t offset : expected.offsets()) {
    std::byte* element = rest.view().as<std::byte>() + offset * bytes;
    const std::byte* wanted = expected.view().as<std::byte>() + offset * bytes;
    const Scalar a = load(found.view(), offset);
    const Scalar b = load(expected.view(), offset);
    const auto is_near = [&] { return std::abs(a.integer() - b.integer()) <= tolerance.levels; };
    if (is_float(dtype) ? !is_close(a.real(), b.real(), tolerance) : a != b && !is_near()) {
      return ::testing::AssertionFailure()
             << "element " << position << " is " << convert(a, dtype, DType::kF64).real()
             << ", expected " << convert(b, dtype, DType::kF64).real();
    }
    std::memcpy(element, wanted, bytes);
    ++position;
  }
  if (std::ranges::equal(rest.bytes(), expected.bytes())) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "memory outside the output was written";
}

void expect_same_further_outputs(const Outcome& found, const Outcome& expected) {
  for (size_t i = 0; i < expected.further_outputs.size(); ++i) {
    EXPECT_TRUE(matches(found.further_outputs[i], expected.further_outputs[i], {}))
        << "output " << i + 1;
  }
}

}  // namespace rushlight::test
