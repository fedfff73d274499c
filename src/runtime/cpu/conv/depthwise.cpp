#include "runtime/cpu/conv/depthwise_tiles.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA

Step& depthwise_conv2d(const Op::Conv& op, Planner& planner) {
  const Method<float> method = method_for<float>(op.window, op.out.sizes[3]);
  const auto& epilogue = planner.make<Epilogue>(op, planner.scratch);
  const auto& sweep = planner.make<Sweep<float>>(op, method.lines, method.pixels, Padding<float>(),
                                                 planner.scratch);
  const auto convolve = [&, method](const PixelRun& run, const Neighbourhood<float>& input,
                                    Scratch& scratch) {
    Band<float> band = {.window = op.window,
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
      band.out[line] = blocks[line].data();
      band.finish[line] = epilogue.finish(blocks[line]);
    }
    for (int64_t x = 0; x < run.count; x += method.pixels) method.convolve(band, x, 0);
    for (int line = 0; line < input.lines; ++line) {
      epilogue.complete(blocks[line], run.count, band.end, scratch);
    }
  };
  return sweep.plan(planner, convolve);
}

RUSHLIGHT_END_ISA
