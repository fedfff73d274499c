#include "runtime/cpu/conv/depthwise.h"

#include "runtime/cpu/conv/depthwise_tiles.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

Step& plan_tiles(const Op::Conv& op, DepthwiseKernel kernel, Planner& planner) {
  const auto& epilogue = planner.make<Epilogue>(op, planner.scratch);
  const auto& sliding = planner.make<SlidingWindow<float>>(op, kernel.lines, kernel.pixels, 0.0F,
                                                           planner.scratch, kernel.spacing);
  const auto convolve = [&, kernel](const PixelRun& run, const IndirectionBuffer<float>& input,
                                    Scratch& scratch) {
    DepthwiseBlock block = {.window = op.window,
                            .input = input,
                            .weights = op.weight.as<float>(),
                            .panel_stride = op.weight.strides[0],
                            .channels = op.out.sizes[1],
                            .out_stride = op.out.strides[3] * input.spacing,
                            .pixels = run.count,
                            .bias = op.bias.as<float>(),
                            .group_width = static_cast<int>(op.weight.sizes[1])};
    OutputBlock blocks[kLines];
    for (int line = 0; line < input.lines; ++line) {
      blocks[line] =
          epilogue.pixels(run.batch, run.y + line * input.spacing, run.x, 0, input.spacing);
      block.out[line] = blocks[line].data();
      block.post_ops[line] = epilogue.post_ops(blocks[line]);
    }
    const int64_t wide = kernel.wide_part(run.count);
    for (int64_t x = 0; x < wide; x += kernel.pixels) kernel.convolve(block, x, 0);
    for (int64_t x = wide; x < run.count; x += kernel.kNarrowPixels)
      kernel.convolve_narrow(block, x, 0);
    for (int line = 0; line < input.lines; ++line) {
      epilogue.complete(blocks[line], run.count, block.channels, scratch);
    }
  };
  return sliding.plan(planner, convolve);
}

}  // namespace

Step& depthwise_conv2d(const Op::Conv& op, Planner& planner) {
  return plan_tiles(op, choose_kernel(op.window, op.out.sizes[3]), planner);
}

Step* plan_narrow_groups(const Op::Conv& op, Planner& planner) {
  const int64_t width = op.weight.sizes[1];
  const bool are_narrow = op.groups > 1 && width > 0 && width < kLanes && kLanes % width == 0 &&
                          op.weight.sizes[0] == op.groups * width;
  if (!are_narrow || op.weight.dtype != DType::kF32) return nullptr;
  const DepthwiseKernel kernel = choose_kernel(op.window, op.out.sizes[3], true);
  return kernel.convolve != nullptr ? &plan_tiles(op, kernel, planner) : nullptr;
}

RUSHLIGHT_END_ISA
