// The interface between the driver and a backend. Each backend has a folder here, and a row in
// driver/backends.cpp.
#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "compiler/lower/lower.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/guard.h"
#include "compiler/quantize/scheme.h"
#include "rushlight/compiler.h"
#include "support/atomic_file.h"

namespace rushlight {

struct ModelOptions;

/// The driver's services, which a backend uses to compile one file.
class BackendContext {
 public:
  virtual const CompileOptions& options() const = 0;
  virtual PassOptions passes() const = 0;
  /// The run-time checks that quantization requires. `plan` adds them to the graph.
  virtual const Guards& guards() const = 0;
  /// Runs the late passes, lowers, and plans memory. With `forbids_fallback`, a step that falls
  /// back to other kernels than the target's is an error.
  virtual LoweredProgram plan(Module module, const LoweringTarget& target,
                              bool forbids_fallback) const = 0;
  /// Does `work`, and reports its time.
  virtual void timed(std::string_view stage, const std::function<void()>& work) const = 0;
  /// Records a warning for the user. Compiling goes on.
  virtual void warn(std::string text) = 0;

 protected:
  ~BackendContext() = default;
};

/// Another runtime's file format, which one backend writes.
struct ExportFormat {
  using Writer = std::function<void(AtomicFile& file)>;

  FileFormat format;
  /// Names the required backend in errors, as in "expected 'npu' for a .tflite".
  std::string_view expected;
  /// Restricts the quantizer to what that runtime can run. May be null.
  void (*configure_quantizer)(QuantizerConfig& settings);
  /// Takes the quantized module. The writer may outlive the context, but not the options.
  Writer (*prepare)(Module module, const BackendContext& context);
};

/// A backend has no state. Its methods are declared in the order in which the driver calls them.
class Backend {
 public:
  /// The values of CompileOptions::backend that choose it, as messages list them.
  virtual std::span<const std::string_view> names() const = 0;
  virtual bool is_named(std::string_view name) const {
    return std::ranges::count(names(), name) > 0;
  }
  /// Throws Error if one of its options is invalid, or is set although another backend is chosen.
  virtual void check_options(const CompileOptions& /*options*/, bool /*is_chosen*/) const {}
  virtual void configure_passes(const CompileOptions& /*options*/, PassOptions& /*passes*/) const {}
  /// Throws Error if it cannot take the imported module under these settings.
  virtual void check_module(const Module& /*module*/, const QuantizerConfig& /*settings*/) const {}
  /// Runs the backend's own passes, after the early ones and before quantizing.
  virtual GraphPtr prepare(GraphPtr graph, const PassOptions& /*passes*/) const { return graph; }
  virtual void configure_quantizer(const CompileOptions& /*options*/,
                                   QuantizerConfig& /*settings*/) const {}
  /// Lowers the quantized module to the execution plans of a .rush.
  virtual LoweredProgram lower(Module module, BackendContext& context) const = 0;
  /// Changes the options so that `verify` can run the plans on this machine.
  virtual void configure_verification(CompileOptions& /*options*/) const {}

  /// Adds the load options that `run` and `verify` need to run those plans, such as a plug-in's
  /// path. `model` may then point into `options`.
  virtual void add_load_options(const CompileOptions& /*options*/, ModelOptions& /*model*/) const {}

  /// May be null.
  virtual const ExportFormat* export_format() const { return nullptr; }
  virtual bool is_int8_only() const { return false; }
  /// Whether it decides which tensors are quantized, so that no other backend gives equal results.
  virtual bool chooses_quantized_tensors() const { return is_int8_only(); }

 protected:
  ~Backend() = default;
};

}  // namespace rushlight
