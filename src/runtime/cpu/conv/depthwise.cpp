#include "runtime/cpu/conv/depthwise_tiles.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA

Status depthwise_conv2d(const Call& call) {
  const TensorView& weight = call.inputs[1];
  const TensorView& out = call.outputs[0];
  const ConvAttributes conv = conv_attributes(call);
  const Method<float> method = method_for<float>(conv.window, out.sizes[3]);

  ScratchLayout layout;
  const Epilogue epilogue(call, conv.epilogue_sizes, 1, layout);
  const Sweep<float> sweep(call, conv.window, method.lines, method.pixels, {}, layout);
  Workers workers(call, sweep.cycles());
  RUSHLIGHT_TRY(workers.reserve(layout));
  sweep.for_each(workers,
                 [&](const PixelRun& run, const Neighbourhood<float>& input, std::byte* scratch) {
                   Band<float> band = {.window = conv.window,
                                       .input = input,
                                       .weights = weight.as<float>(),
                                       .panel_stride = weight.strides[0],
                                       .end = out.sizes[1],
                                       .out_stride = out.strides[3],
                                       .pixels = run.count,
                                       .bias = call.inputs[2].as<float>()};
                   OutputBlock blocks[kLines];
                   for (int line = 0; line < input.lines; ++line) {
                     blocks[line] = epilogue.pixels(run.batch, run.y + line, run.x, 0);
                     band.out[line] = blocks[line].data();
                     band.finish[line] = epilogue.finish(blocks[line]);
                   }
                   for (int64_t x = 0; x < run.count; x += method.pixels)
                     method.convolve(band, x, 0);
                   for (int line = 0; line < input.lines; ++line) {
                     epilogue.complete(blocks[line], run.count, band.end, scratch);
                   }
                 });
  return epilogue.status();
}

RUSHLIGHT_END_ISA
