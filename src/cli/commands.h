// The subcommands. Each prints its result on stdout, and reports a failure by exception.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/compile_flags.h"
#include "rushlight/generator.h"

namespace rushlight::cli {

struct CompileRequest {
  std::vector<std::string> sources;  ///< Each is PATH or NAME=PATH.
  std::string output;
  std::optional<std::string> report;  ///< Where to write it.
  CompileFlags flags;
};

/// A `.rush` to load, or a `.pt2` or `.pte` to compile in memory.
struct ModelRequest {
  std::string path;
  CompileFlags compile_flags;
  /// The name of a compile flag that was given, if any. It is an error with a `.rush`.
  std::string compile_flag;
  int threads = 0;
  std::string isa;
  std::string device;
  std::optional<bool> verify;
  std::optional<uint64_t> seed;
  std::vector<std::string> plugins;
  bool measures_quantization = false;
};

struct CallRequest {
  ModelRequest model;
  std::optional<std::string> method;
  std::vector<std::string> inputs;
};

struct RunRequest {
  CallRequest call;
  std::optional<std::string> output;
};

struct Duration {
  std::optional<int> runs;  ///< If set, `seconds` does not count.
  double seconds = 1;
};

struct BenchRequest {
  CallRequest call;
  Duration duration;
  int warmup = 3;
  bool profile = false;
  std::optional<std::string> trace;  ///< Where to write one.
  bool json = false;
};

struct InspectRequest {
  CallRequest call;
  bool json = false;
  std::optional<std::string> html;  ///< Where to write the page.
  bool profile = false;
};

struct KernelsRequest {
  std::vector<std::string> models;
  std::string output;
  bool has_npu = false;
};

struct DevicesRequest {
  std::string backend = "vulkan";
  bool json = false;
};

struct GenerateRequest {
  ModelRequest model;
  std::optional<std::string> prompt;  ///< If unset, it comes from standard input.
  std::optional<std::string> system;
  bool chat = false;
  std::optional<std::string> schema_path;
  std::optional<std::string> tools_path;
  GenerateOptions options;
  bool json = false;
};

void compile_command(const CompileRequest& request);
void run_command(const RunRequest& request);
void bench_command(const BenchRequest& request);
void inspect_command(const InspectRequest& request);
void verify_command(const CallRequest& request);
void kernels_command(const KernelsRequest& request);
void devices_command(const DevicesRequest& request);
void generate_command(const GenerateRequest& request);

}  // namespace rushlight::cli
