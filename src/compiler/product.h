// The stages of compiling: import and simplify once; then quantize and lower for a kind of file.
#pragma once

#include <map>

#include "compiler/import/aten/importer.h"
#include "compiler/lower/lowered.h"
#include "compiler/passes/pipeline.h"
#include "rushlight/compiler.h"

namespace rushlight {

/// A module that has been through the early passes, and all that is needed to go on from there.
struct Simplified {
  /// Throws Error for options that do not go together, or unless the methods are only a part of a
  /// model, for options that do not suit them.
  Simplified(std::vector<aten::MethodSource> methods, CompileOptions given, bool is_part = false);

  /// With each pass reported to `options.on_pass` under that method's name.
  PassOptions passes_for(const std::string& method) const;
  /// The inputs that the method was exported with. Throws Error if there are none.
  Sample examples_of(std::string_view method) const;

  struct Origin {
    std::string file;
    std::function<Sample()> examples;  ///< Empty if its kind of file has none.
  };

  CompileOptions options;
  std::map<std::string, Origin, std::less<>> origins;
  Module module;
};

/// What one kind of file is written from.
struct Product {
  Product(const Simplified& source, FileFormat wanted);

  void write(const Simplified& source, const std::filesystem::path& path) const;

  FileFormat format;
  /// For a .pte or a .tflite, whose writers leave from the graph.
  Module module;
  /// For a .rush.
  LoweredProgram program;
  std::optional<QuantizationReport> report;
  std::vector<std::string> notes;
};

/// Makes `options` ask for each method's calibration data only once, however often it is used.
void remember_samples(QuantizationOptions& options);

/// A broken invariant is our fault, but callers are promised one kind of exception.
void guarded(const std::function<void()>& work);

}  // namespace rushlight
