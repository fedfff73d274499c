#include "runtime/cpu/conv/depthwise_tiles.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA

Step& depthwise_conv2d(const Op::Conv& op, Planner& planner) {
  const DepthwiseKernel<float> kernel = choose_kernel<float>(op.window, op.out.sizes[3]);
  const auto& epilogue = planner.make<Epilogue>(op, planner.scratch);
  const auto& sliding = planner.make<SlidingWindow<float>>(op, kernel.lines, kernel.pixels,
                                                           Padding<float>(), planner.scratch);
  const auto convolve = [&, kernel](const PixelRun& run, const IndirectionBuffer<float>& input,
                                    Scratch& scratch) {
    DepthwiseBlock<float> block = {.window = op.window,
                                   .input = input,
                                   .weights = op.weight.as<float>(),
                                   .panel_stride = op.weight.strides[0],
                                   .end = op.out.sizes[1],
                                   .out_stride = op.out.strides[3],
                                   .pixels = run.count,
                                   .bias = op.bias.as<float>()};
    OutputBlock blocks[kLines];
    for (int line = 0; line < input.lines; ++line) {
      blocks[line] = epilogue.pixels(run.batch, run.y + line, run.x, 0);
      block.out[line] = blocks[line].data();
      block.post_ops[line] = epilogue.post_ops(blocks[line]);
    }
    for (int64_t x = 0; x < run.count; x += kernel.pixels) kernel.convolve(block, x, 0);
    for (int line = 0; line < input.lines; ++line) {
      epilogue.complete(blocks[line], run.count, block.end, scratch);
    }
  };
  return sliding.plan(planner, convolve);
}

RUSHLIGHT_END_ISA
