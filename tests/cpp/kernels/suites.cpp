#include "kernels/suites.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "format/cpu_kernels.h"

namespace rushlight::test {
namespace {

constexpr Suite kSuites[] = {
    {cpu_kernel::kArgReduce, arg_reduce_cases},
    {cpu_kernel::kAttention, attention_cases},
    {cpu_kernel::kConv2d, conv2d_cases},
    {cpu_kernel::kCopy, copy_cases},
    {cpu_kernel::kDepthwiseConv2d, depthwise_conv2d_cases},
    {cpu_kernel::kDequantizingLinear, dequantizing_linear_cases},
    {cpu_kernel::kDequantizingTake, dequantizing_take_cases},
    {cpu_kernel::kFft, fft_cases},
    {cpu_kernel::kGather, gather_cases},
    {cpu_kernel::kIntegerConv2d, integer_conv2d_cases},
    {cpu_kernel::kIntegerDepthwiseConv2d, integer_depthwise_conv2d_cases},
    {cpu_kernel::kIntegerLinear, integer_linear_cases},
    {cpu_kernel::kIntegerPool2d, integer_pool2d_cases},
    {cpu_kernel::kIntegerStemConv2d, integer_stem_conv2d_cases},
    {cpu_kernel::kIota, iota_cases, false},
    {cpu_kernel::kLayerNorm, layer_norm_cases},
    {cpu_kernel::kLinear, linear_cases},
    {cpu_kernel::kLookup, lookup_cases},
    {cpu_kernel::kMap, map_cases},
    {cpu_kernel::kMatmul, matmul_cases},
    {cpu_kernel::kPool2d, pool2d_cases},
    {cpu_kernel::kQuantizeRows, quantize_rows_cases},
    {cpu_kernel::kRecurrence, recurrence_cases},
    {cpu_kernel::kReduce, reduce_cases},
    {cpu_kernel::kRmsNorm, rms_norm_cases},
    {cpu_kernel::kScan, scan_cases},
    {cpu_kernel::kScatter, scatter_cases, false},
    {cpu_kernel::kSearch, search_cases},
    {cpu_kernel::kSoftmax, softmax_cases},
    {cpu_kernel::kSort, sort_cases},
    {cpu_kernel::kStemConv2d, stem_conv2d_cases},
    {cpu_kernel::kTake, take_cases},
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
          kernel.run(
              {inputs, outputs, test.integers, test.reals, test.expression, &executor, &scratch}),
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
    const auto is_near = [&] { return std::abs(a.integer() - b.integer()) <= tolerance.steps; };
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
