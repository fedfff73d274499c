// Times single kernels on sizes from common networks. Names are isa/threads/kernel/sizes, so
// `--benchmark_filter=avx2/1/linear` picks a family.
#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "format/panels.h"
#include "runtime/kernel.h"
#include "rushlight/cpu.h"
#include "rushlight/host.h"

namespace rushlight {
namespace {

using Shape = std::vector<int64_t>;

// Views with no memory yet. The output is last.
struct Problem {
  std::string_view kernel;
  std::string sizes;
  std::vector<TensorView> tensors;
  Shape integers;
  int64_t multiplications = 0;
  std::vector<Term> expression = {};
};

TensorView dense(const Shape& shape) { return TensorView::dense(nullptr, DType::kF32, shape); }
TensorView panels(const Shape& shape) { return panel_view(nullptr, DType::kF32, shape); }

TensorView image(int64_t channels, int64_t side) {
  TensorView view = dense({1, channels, side, side});
  view.strides = {channels * side * side, 1, channels * side, channels};
  return view;
}

std::string text_of(const Shape& sizes) {
  std::string text;
  for (const int64_t size : sizes) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

std::vector<Term> unary(ScalarOp op) { return {{}, {.op = op}}; }

Problem linear(int64_t m, int64_t k, int64_t n) {
  return {"linear",
          text_of({m, k, n}),
          {dense({m, k}), panels({n, k}), dense({n}), dense({m, n})},
          {},
          m * k * n};
}

Problem conv(std::string_view kernel, int64_t side, int64_t inputs, int64_t outputs, int64_t size,
             int64_t stride) {
  const int64_t groups = kernel == "depthwise_conv2d" ? inputs : 1;
  const int64_t pad = (size - 1) / 2 * (size % 2);
  const TensorView x =
      kernel == "stem_conv2d" ? dense({1, inputs, side, side}) : image(inputs, side);
  const TensorView weight = panels({outputs, inputs / groups, size, size});
  const TensorView out = image(outputs, side / stride);
  return {
      kernel,
      text_of({side, inputs, outputs}) + "/" + text_of({size, size}) + "s" + std::to_string(stride),
      {x, weight, dense({outputs}), out},
      {stride, stride, 1, 1, pad, pad, pad, pad, groups},
      out.element_count() * inputs / groups * size * size,
      unary(ScalarOp::kRelu)};
}

// The same layer on int8. Static quantization gives int8, and dynamic has steps for each row.
Problem integer(Problem problem, bool is_dynamic = false, int64_t nibble_group = 0) {
  const std::string_view kernel = problem.kernel;
  problem.kernel = kernel == "linear"        ? "integer_linear"
                   : kernel == "conv2d"      ? "integer_conv2d"
                   : kernel == "stem_conv2d" ? "integer_stem_conv2d"
                                             : "integer_depthwise_conv2d";
  std::vector<TensorView>& tensors = problem.tensors;
  const Layout layout = nibble_group > 0               ? Layout::kNibblePanels
                        : kernel == "depthwise_conv2d" ? Layout::kPanels
                                                       : Layout::kDotPanels;
  tensors[0].dtype = DType::kI8;
  const TensorView weight = tensors[1] =
      panel_view(nullptr, DType::kI8, tensors[1].shape(), layout);
  const int64_t group_size = nibble_group > 0 ? nibble_group : weight.sizes[1];
  TensorView scales = panels({weight.sizes[0], weight.sizes[1] / group_size});
  if (nibble_group > 0) {
    scales.dtype = DType::kF16;
    problem.sizes += "/int4";
  }
  TensorView sums = tensors[2];
  if (nibble_group == 0) sums.dtype = DType::kI32;
  const TensorView qparams = kernel == "linear" ? dense({tensors[0].sizes[0], 1}) : dense({1});
  tensors.insert(tensors.end() - 1, {scales, sums, qparams, qparams});
  if (kernel == "linear") problem.integers = {group_size};
  if (!is_dynamic) {
    const auto constant = [](double value) {
      return Term{.op = ScalarOp::kConstant, .immediate = Scalar::of_real(value)};
    };
    problem.expression = unary(ScalarOp::kRelu);
    problem.expression.insert(
        problem.expression.end(),
        {constant(40), constant(-128), {ScalarOp::kQuantize, DType::kI8, {1, 2, 3}}});
    tensors.back().dtype = DType::kI8;
  }
  return problem;
}

// The same layer with float activations and a smaller weight. 4-bit groups have float16 scales.
Problem narrow(Problem problem, DType dtype, int64_t nibble_group = 0) {
  TensorView& weight = problem.tensors[1];
  const Layout layout = nibble_group > 0       ? Layout::kNibblePanels
                        : dtype == DType::kF16 ? Layout::kPanels
                                               : Layout::kDotPanels;
  weight = panel_view(nullptr, dtype, weight.shape(), layout);
  problem.sizes += "/" + std::string(nibble_group > 0 ? "int4" : name_of(dtype));
  if (dtype != DType::kI8) return problem;
  problem.kernel = "dequantizing_linear";
  problem.integers = {nibble_group > 0 ? nibble_group : weight.sizes[1]};
  TensorView scales = panels({weight.sizes[0], weight.sizes[1] / problem.integers[0]});
  if (nibble_group > 0) scales.dtype = DType::kF16;
  problem.tensors.insert(problem.tensors.end() - 1, scales);
  return problem;
}

TensorView int8(TensorView view) {
  view.dtype = DType::kI8;
  return view;
}

// The steps around the products of a quantized network.
std::vector<Problem> int8_problems() {
  using enum ScalarOp;
  const Term half = {.op = kConstant, .immediate = Scalar::of_real(0.5)};
  const Term zero = {.op = kConstant};
  const Term bytes = {.dtype = DType::kI8};
  const auto joined = [&](ScalarOp op) {
    return std::vector<Term>{half,
                             zero,
                             bytes,
                             {.dtype = DType::kI8, .immediate = Scalar::of_integer(1)},
                             {kDequantize, DType::kF32, {2, 0, 1}},
                             {kDequantize, DType::kF32, {3, 0, 1}},
                             {op, DType::kF32, {4, 5}},
                             {kRelu, DType::kF32, {6}},
                             {kQuantize, DType::kI8, {7, 0, 1}}};
  };
  const TensorView photo = dense({1, 3, 224, 224});
  const TensorView maps = int8(image(256, 56));
  TensorView gates = maps;
  gates.strides = {0, 1, 0, 0};
  const auto mean = [](int64_t side) {
    return Shape{1, 1, 1, 1, 0, 0, 0, 0, side, side, 1, 0, 0, 0};
  };
  return {{"map",
           "quantize/224x3",
           {photo, int8(photo)},
           {},
           0,
           {half, zero, {}, {kQuantize, DType::kI8, {2, 0, 1}}}},
          {"map",
           "dequantize/56x256",
           {maps, image(256, 56)},
           {},
           0,
           {half, zero, bytes, {kDequantize, DType::kF32, {2, 0, 1}}}},
          {"map", "int8 add/56x256", {maps, maps, maps}, {}, 0, joined(kAdd)},
          {"map", "int8 gate/56x256", {maps, gates, maps}, {}, 0, joined(kMul)},
          {"lookup", "56x256", {maps, int8(dense({256})), maps}},
          {"copy", "int8 transpose/56x256", {int8(dense({1, 256, 56, 56})), maps}},
          {"integer_pool2d",
           "max/112x64",
           {int8(image(64, 112)), int8(image(64, 56))},
           {2, 2, 1, 1, 1, 1, 1, 1, 3, 3, 3, 0, 0, 0}},
          {"integer_pool2d", "mean/7x2048", {int8(image(2048, 7)), int8(image(2048, 1))}, mean(7)},
          {"integer_pool2d", "mean/112x32", {int8(image(32, 112)), int8(image(32, 1))}, mean(112)},
          {"quantize_rows",
           "128x768",
           {dense({128, 768}), int8(dense({128, 768})), dense({128, 1}), dense({128, 1})}}};
}

Problem attention(int64_t heads, int64_t queries, int64_t keys, int64_t depth, int64_t causal) {
  const TensorView q = dense({1, heads, queries, depth});
  const TensorView k = dense({1, heads, keys, depth});
  return {"attention",
          text_of({heads, queries, keys, depth}) + (causal ? "/causal" : ""),
          {q, k, k, q},
          {causal, 0, keys},
          q.element_count() * keys * (2 - causal)};
}

std::vector<Problem> problems() {
  const TensorView tokens = dense({197, 768});
  const TensorView wide = dense({197, 3072});
  const TensorView scores = dense({12, 197, 197});
  const TensorView heads = dense({12, 197, 64});
  std::vector<Problem> all = {
      linear(197, 768, 2304),
      linear(197, 3072, 768),
      linear(128, 768, 768),
      linear(128, 768, 3072),
      linear(128, 3072, 768),
      linear(1024, 1024, 1024),
      linear(16, 768, 3072),
      linear(1, 2048, 1000),
      conv("stem_conv2d", 224, 3, 32, 3, 2),
      conv("stem_conv2d", 224, 3, 64, 7, 2),
      conv("stem_conv2d", 224, 3, 768, 16, 16),
      attention(12, 197, 197, 64, 0),
      attention(12, 128, 128, 64, 0),
      attention(8, 1024, 1024, 64, 1),
      attention(12, 1, 1024, 64, 0),
      {"matmul", "12x197x197x64", {scores, heads, heads}, {}, scores.element_count() * 64},
      {"softmax", "12x197x197", {scores, scores}, {0}},
      {"layer_norm", "197x768", {tokens, dense({768}), dense({768}), tokens}},
      {"map", "gelu/197x3072", {wide, wide}, {}, 0, unary(ScalarOp::kGelu)},
      {"copy", "transpose/56x128", {dense({1, 128, 56, 56}), image(128, 56)}},
      {"reduce", "mean/28x120", {image(120, 28), image(120, 1)}, {1, 2, 3}},
      {"pool2d",
       "max/112x64",
       {image(64, 112), image(64, 56)},
       {2, 2, 1, 1, 1, 1, 1, 1, 3, 3, 3, 0, 0, 0}}};
  // Side, inputs, outputs, window and stride.
  for (const Shape& n : std::vector<Shape>{{112, 32, 16, 1, 1},
                                           {112, 16, 96, 1, 1},
                                           {56, 144, 24, 1, 1},
                                           {56, 24, 144, 1, 1},
                                           {14, 96, 576, 1, 1},
                                           {56, 64, 256, 1, 1},
                                           {56, 256, 64, 1, 1},
                                           {14, 1024, 256, 1, 1},
                                           {7, 512, 2048, 1, 1},
                                           {56, 64, 64, 3, 1},
                                           {28, 128, 128, 3, 1},
                                           {14, 256, 256, 3, 1},
                                           {7, 512, 512, 3, 1},
                                           {56, 128, 128, 3, 2},
                                           {14, 512, 512, 3, 2}}) {
    all.push_back(conv("conv2d", n[0], n[1], n[2], n[3], n[4]));
  }
  // Side, channels, window and stride.
  for (const Shape& n : std::vector<Shape>{{112, 32, 3, 1},
                                           {112, 96, 3, 2},
                                           {56, 144, 3, 1},
                                           {14, 576, 3, 1},
                                           {56, 72, 5, 2},
                                           {28, 120, 5, 1},
                                           {7, 960, 5, 1},
                                           {56, 96, 7, 1}}) {
    all.push_back(conv("depthwise_conv2d", n[0], n[1], n[1], n[2], n[3]));
  }
  for (const Problem& problem : std::vector(all)) {
    if (problem.kernel == "linear") all.push_back(integer(problem, true));
    if (problem.kernel.ends_with("conv2d")) all.push_back(integer(problem));
  }
  for (const int64_t rows : {1, 4, 128}) all.push_back(integer(linear(rows, 2048, 4096), true, 32));
  all.push_back(integer(linear(1, 2048, 4096), true));
  for (const Problem& problem : {linear(1, 2048, 4096), linear(4, 2048, 4096),
                                 linear(16, 768, 3072), linear(128, 768, 3072)}) {
    all.insert(all.end(), {narrow(problem, DType::kF16), narrow(problem, DType::kBF16),
                           narrow(problem, DType::kI8), narrow(problem, DType::kI8, 32)});
  }
  all.push_back(narrow(conv("conv2d", 28, 128, 128, 3, 1), DType::kF16));
  std::ranges::copy(int8_problems(), std::back_inserter(all));
  return all;
}

// How much memory a tensor takes.
int64_t floats_in(const TensorView& tensor) {
  const bool is_packed = tensor.layout != Layout::kStrided;
  return ceil_div(
      (is_packed ? packed_element_count(tensor) : tensor.element_count()) * size_of(tensor.dtype),
      4);
}

float* filled(Block& memory, int64_t count) {
  if (!memory.reserve(count * sizeof(float))) std::abort();
  auto* data = reinterpret_cast<float*>(memory.data());
  for (int64_t i = 0; i < count; ++i) data[i] = static_cast<float>(i % 251 - 125) / 512;
  return data;
}

void measure(benchmark::State& state, std::string_view isa, int threads, const Problem& problem) {
  // In a network, other layers push a weight out of the caches, so copies of it take turns.
  constexpr int64_t kFloatsBeyondCaches = 24 << 20;
  constexpr int64_t kMaxCopies = 64;
  std::vector<TensorView> tensors = problem.tensors;
  const bool has_weight = tensors[1].layout != Layout::kStrided;
  const int64_t weight_size = has_weight ? floats_in(tensors[1]) : 0;
  const int64_t copies = has_weight ? std::min(kMaxCopies, kFloatsBeyondCaches / weight_size) : 1;
  std::vector<Block> memory;
  int64_t bytes = 0;
  for (TensorView& tensor : tensors) {
    const int64_t count = floats_in(tensor) * (&tensor == &tensors[1] ? copies : 1);
    tensor.data = filled(memory.emplace_back(heap_allocator()), count);
    // The halves of those floats would be mostly zeros, which Winograd's method declines.
    for (int64_t i = 0; size_of(tensor.dtype) == 2 && i < 2 * count; ++i) {
      tensor.as<uint16_t>()[i] = 0x3000 + i % 251;
    }
    bytes += 4 * floats_in(tensor);
  }

  const KernelLibrary library = *cpu_kernels(isa);
  const Kernel& kernel = *std::ranges::find(library.kernels, library.kernels + library.count,
                                            problem.kernel, &Kernel::name);
  const auto pool = ThreadPool::create(threads);
  Block scratch(heap_allocator());
  const double reals[] = {0.125, 1, 0};
  const size_t outputs = problem.kernel == "quantize_rows" ? 3 : 1;
  const Call call = {
      {std::span(tensors).first(tensors.size() - outputs), std::span(tensors).last(outputs),
       problem.integers, reals, problem.expression},
      pool->get(),
      &scratch,
      &kernel};
  auto* const weights = tensors[1].as<float>();
  for (int64_t turn = 0; state.KeepRunning(); ++turn) {
    tensors[1].data = weights + turn % copies * weight_size;
    const Status status = kernel.run(call);
    if (!status.ok()) state.SkipWithError(status.message());
  }
  constexpr auto kRate = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["FLOP"] = {2.0 * problem.multiplications, kRate};
  state.counters["bytes"] = {1.0 * bytes, kRate};
}

}  // namespace
}  // namespace rushlight

int main(int argc, char** argv) {
  using namespace rushlight;
  for (const std::string_view isa : available_isas()) {
    for (const int threads : {1, 2}) {
      for (const Problem& problem : problems()) {
        const std::string name = std::string(isa) + "/" + std::to_string(threads) + "/" +
                                 std::string(problem.kernel) + "/" + problem.sizes;
        benchmark::RegisterBenchmark(name.c_str(), measure, isa, threads, problem)
            ->UseRealTime()
            ->Unit(benchmark::kMicrosecond);
      }
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
