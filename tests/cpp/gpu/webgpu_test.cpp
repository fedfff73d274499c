// What is WebGPU's own: its default limits, its library, and the loops in its shaders.
#include <gmock/gmock.h>

#include "gpu/gpu_runner.h"
#include "runtime/gpu/webgpu/specialize.h"

namespace rushlight::testing {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

GpuRunner load_on_faulty_library() {
  gpu::Settings settings = default_settings();
  settings.webgpu_library = RUSHLIGHT_FAULTY_WGPU;
  return {for_gpu("graph(%x: float32[2]) { %y = map(%x) {expression = <neg($0)>} return %y }"),
          settings};
}

TEST(WebGpu, OperandsBeyondItsEightBuffersAreTextures) {
  Runner model(for_gpu(R"(graph(%a: float32[2], %b: float32[2], %c: float32[2], %d: float32[2],
      %e: float32[2], %f: float32[2], %g: float32[2], %h: float32[2]) {
    %y = map(%a, %b, %c, %d, %e, %f, %g, %h) {expression = <t2 = add($0, $1); t4 = add(t2, $2);
      t6 = add(t4, $3); t8 = add(t6, $4); t10 = add(t8, $5); t12 = add(t10, $6); add(t12, $7)>}
    return %y })"));
  std::vector<Floats> powers(8);
  for (int i = 0; i < 8; ++i) powers[i] = {{2}, {static_cast<float>(1 << i), -1}};
  EXPECT_EQ(model.run({powers.begin(), powers.end()}), (Outputs{{255, -8}}));
}

// The size is beyond one of its buffers, and not a whole number of a texture's layers.
TEST(WebGpu, ALargeWeightIsATexture) {
  Runner model(for_gpu(R"(graph(%at: int64[2]) {
    %table = constant() {value = float32[67108900](3)}
    %y = take(%table, %at) {dim = 0, wraps = 0}
    return %y })"));
  const int64_t at[] = {0, 67108899};
  EXPECT_EQ(model.run({TensorView::dense(at, DType::kI64, {2})}), (Outputs{{3, 3}}));
}

TEST(WebGpu, ALibraryOfAnotherVersionIsRefused) {
  const Trouble trouble(RUSHLIGHT_FAULTY_WGPU, "old");
  EXPECT_THAT(thrown_by([] { load_on_faulty_library(); }),
              HasSubstr("expected wgpu-native 27, found version 22"));
}

TEST(WebGpu, ALostDeviceStaysLost) {
  const Floats x = {{2}, {1, -2}};
  GpuRunner model = load_on_faulty_library();
  EXPECT_EQ(model.run({x}), (Outputs{{-1, 2}}));
  {
    const Trouble trouble(RUSHLIGHT_FAULTY_WGPU, "lost");
    EXPECT_THAT(model.failure({x}), HasSubstr("the GPU was lost"));
  }
  EXPECT_THAT(model.failure({x}), HasSubstr("the GPU was lost"));
}

TEST(WebGpu, LoopsAreRepeatedForTheTile) {
  const auto expanded = [](std::string_view text) {
    const Result<std::string> result = gpu::webgpu::specialize(text, {.rows = 2});
    return result.ok() ? *result : result.status().message();
  };
  EXPECT_THAT(expanded("a\n#repeat i ROWS QUADS\n#repeat j 1\nb\n#end\n#end\nc\n"),
              EndsWith("a\n{ let i = 0i;\n{ let j = 0i;\nb\n}\n}\n"
                       "{ let i = 1i;\n{ let j = 0i;\nb\n}\n}\nc\n"));
  for (const char* damaged : {"#end\n", "#repeat i 2\n", "#repeat i 99999 99999\nb\n#end\n"})
    EXPECT_THAT(expanded(damaged), HasSubstr("the file is damaged"));
}

}  // namespace
}  // namespace rushlight::testing
