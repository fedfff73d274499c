#include "compiler/backends/npu/vendor.h"

#include "compiler/interchange/tflite/tflite.h"
#include "os/process.h"
#include "os/tool_files.h"
#include "support/bytes.h"
#include "support/error.h"

namespace rushlight::npu {
namespace {

namespace fs = std::filesystem;

constexpr int kNotInstalled = 127;

// Written from ExecuTorch's use of the SDK. It has not been run against the real one.
constexpr std::string_view kNeutronScript = R"(
import importlib.util, sys
if importlib.util.find_spec("eiq_neutron_sdk") is None:
    sys.exit(127)
from eiq_neutron_sdk import neutron_converter as converter, neutron_library_utils as utils
target, source, result = sys.argv[1:]
if not utils.isNeutronTarget(target):
    sys.exit(f"this SDK has no target {target}")
context = converter.CompilationContext()
context.targetOpts = converter.getNeutronTarget(target)
context.compilationOpts.minNumOpsPerGraph = 1
context.compilationOpts.excludeGraphPasses = "HoistSliceAboveTranspose,MergeTranspose"
with open(source, "rb") as model, open(result, "wb") as converted:
    converted.write(bytes(converter.convertModel(list(model.read()), context)))
)";

struct Tool {
  std::string_view title;
  std::string_view remedy;
  std::vector<std::string> command;
  Payload (*read)(const SharedBytes& model);
};

// With all working memory in one SRAM, a payload needs one block of scratch.
Tool tool_for(const Target& target, const fs::path& source, const fs::path& result) {
  const std::string name(target.name);
  if (target.vendor == Vendor::kNxp) {
    return {"NXP's Neutron converter",
            "install eiq-neutron-sdk from NXP",
            {"python3", "-c", std::string(kNeutronScript), name, source, result},
            read_neutron_output};
  }
  const char* system =
      name.starts_with("ethos-u55") ? "Ethos_U55_High_End_Embedded" : "Ethos_U65_Embedded";
  return {
      "Arm's Vela",
      "`pip install ethos-u-vela`",
      {"vela", source, "--accelerator-config", name, "--config", "Arm/vela.ini", "--system-config",
       system, "--memory-mode", "Shared_Sram", "--output-dir", result.parent_path()},
      read_vela_output};
}

std::string end_of(std::string log) {
  constexpr size_t kMaxBytes = 1000;
  log.erase(log.find_last_not_of("\r\n") + 1);
  return log.substr(log.size() - std::min(log.size(), kMaxBytes));
}

}  // namespace

VendorCompiler::VendorCompiler(const Target& target, const NpuOptions& options)
    : target_(target), options_(options) {
  if (!(options.timeout > 0))
    fail("vendor timeout: expected seconds above 0, found {}", options.timeout);
}

Payload VendorCompiler::compile(const network::Network& network) {
  Payload plain = {"tflite", tflite::serialize(network, tflite::tensor_names(network))};
  if (!options_.runs_vendor_compiler || !note_.empty()) return plain;

  os::TemporaryFolder temporary;
  const fs::path folder = value_of(temporary.create());
  const fs::path source = folder / "partition.tflite";
  const fs::path result = folder / "partition_vela.tflite";
  write_file(source, std::as_bytes(std::span(plain.code)));
  const Tool tool = tool_for(target_, source, result);
  os::ChildProcess child;
  value_of(child.start(tool.command, options_.search_path));
  const bool has_timed_out = !child.ends_within(options_.timeout);
  const int status = child.kill();
  if (!child.has_started() || status == kNotInstalled) {
    note_ = fmt::format(
        "{} is not installed, so the NPU's partitions are left as TFLite models; {}, and compile "
        "again before running on {}",
        tool.title, tool.remedy, target_.name);
    return plain;
  }
  constexpr std::string_view kWithout =
      "To leave the partitions as TFLite models, turn the vendor compiler off.";
  if (has_timed_out)
    fail("{} did not finish within {} s; raise the vendor timeout. {}", tool.title,
         options_.timeout, kWithout);
  try {
    if (status != 0) fail("it {}:\n{}", child.ending(), end_of(child.log()));
    return tool.read(map_file(result));
  } catch (const Error& error) {
    fail("{} could not compile a partition for {}: {}\n{}", tool.title, target_.name, error.what(),
         kWithout);
  }
}

}  // namespace rushlight::npu
