// The only file that includes glslang.
#include <cstring>
#include <mutex>
#include <stdexcept>

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#if __has_include(<glslang/SPIRV/GlslangToSpv.h>)
#include <glslang/SPIRV/GlslangToSpv.h>
#else
#include <SPIRV/GlslangToSpv.h>
#endif

#include "compiler/backends/gpu/glsl.h"
#include "compiler/backends/gpu/language.h"

namespace rushlight::gpu {
namespace {

std::vector<uint8_t> to_spirv(const std::string& glsl) {
  // Its tables of built-in functions are made on first use, and last as long as the process.
  static std::once_flag started;
  std::call_once(started, glslang::InitializeProcess);

  glslang::TShader shader(EShLangCompute);
  const char* text = glsl.c_str();
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  glslang::TProgram program;
  program.addShader(&shader);
  if (!shader.parse(GetDefaultResources(), 450, false, rules) || !program.link(rules)) {
    throw std::logic_error(fmt::format("a generated shader does not compile: {}{}",
                                       shader.getInfoLog(), program.getInfoLog()));
  }
  std::vector<uint32_t> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  std::vector<uint8_t> bytes(4 * words.size());
  std::memcpy(bytes.data(), words.data(), bytes.size());
  return bytes;
}

}  // namespace

const Language kSpirv = {.print = print_glsl, .assemble = to_spirv};

}  // namespace rushlight::gpu
