// All that the driver knows of a backend. Each lies in a folder here, and has a row in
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

/// What the driver lends a backend, to finish one file with.
class Stages {
 public:
  virtual const CompileOptions& options() const = 0;
  virtual PassOptions passes() const = 0;
  /// The checks that quantizing asks for. `plan` adds them.
  virtual const Guards& guards() const = 0;
  /// Runs the late passes, lowers, and plans memory. With `is_exclusive`, a step that is not the
  /// target's own is an error.
  virtual LoweredProgram plan(Module module, const LoweringTarget& target,
                              bool is_exclusive) const = 0;
  /// Does `work`, and reports its time.
  virtual void timed(std::string_view stage, const std::function<void()>& work) const = 0;
  /// For what the user should hear, though compiling succeeds.
  virtual void note(std::string text) = 0;

 protected:
  ~Stages() = default;
};

/// Another runtime's file format, which one backend writes.
struct ForeignFormat {
  using Writer = std::function<void(AtomicFile& file)>;

  FileFormat format;
  /// What to ask for, as in "expected 'npu' for a .tflite".
  std::string_view expected;
  /// Null, or makes the quantizer give what that runtime can run.
  void (*adapt)(Settings& settings);
  /// Takes the quantized module. The writer may outlive the stages, but not the options.
  Writer (*prepare)(Module module, const Stages& stages);
};

/// It has no state. Its methods stand in the order in which they are called.
class Backend {
 public:
  /// The values of CompileOptions::backend that choose it, as messages list them.
  virtual std::span<const std::string_view> names() const = 0;
  virtual bool is_named(std::string_view name) const {
    return std::ranges::count(names(), name) > 0;
  }
  /// Throws Error for an option of its own that is wrong, or that is given though it is not chosen.
  virtual void check_options(const CompileOptions& /*options*/, bool /*is_chosen*/) const {}
  virtual void adapt(const CompileOptions& /*options*/, PassOptions& /*passes*/) const {}
  /// Throws Error if it cannot take the imported module under these settings.
  virtual void check_module(const Module& /*module*/, const Settings& /*settings*/) const {}
  /// Its own passes, which come after the early ones and before quantizing.
  virtual GraphPtr prepare(GraphPtr graph, const PassOptions& /*passes*/) const { return graph; }
  virtual void adapt(const CompileOptions& /*options*/, Settings& /*settings*/) const {}
  /// The plans of a .rush, from the quantized module.
  virtual LoweredProgram lower(Module module, Stages& stages) const = 0;
  /// Adds what it takes to run those plans at once, for `run` and `verify`. `model` may then refer
  /// to `options`.
  virtual void equip(const CompileOptions& /*options*/, ModelOptions& /*model*/) const {}

  /// May be null.
  virtual const ForeignFormat* foreign_format() const { return nullptr; }
  virtual bool is_int8_only() const { return false; }
  /// Whether it chooses what is rounded to int8, so that no other backend rounds alike.
  virtual bool has_own_rounding() const { return is_int8_only(); }

 protected:
  ~Backend() = default;
};

}  // namespace rushlight
