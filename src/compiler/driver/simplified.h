// The first half of compiling, which is done once for all file formats: read, import and simplify.
#pragma once

#include <map>

#include "compiler/backends/backend.h"
#include "compiler/import/aten/importer.h"
#include "support/file_stamps.h"

namespace rushlight {

/// Reads the .pt2 and .pte files to compile, and adds each one that it maps to `stamps`.
std::vector<aten::MethodSource> read_methods(std::span<const ModelSource> sources,
                                             const CompileOptions& options, FileStamps& stamps);

/// Warnings about the methods themselves, such as that one was exported in training mode.
std::vector<std::string> notes_on_sources(std::span<const aten::MethodSource> methods);

/// A module after the early passes, with the options and sources that later stages need.
struct Simplified {
  /// Throws Error for options that conflict. Unless `is_part` says that the methods are truncated,
  /// as they are when `verify` bisects, it also checks the options against the module.
  Simplified(std::vector<aten::MethodSource> methods, CompileOptions given, bool is_part = false);

  /// Pass options that report each pass to `options.on_pass` under the method's name.
  PassOptions passes_for(const std::string& method) const;
  /// The inputs that the method was exported with. Throws Error if there are none.
  Sample examples_of(std::string_view method) const;

  using Passes = std::function<GraphPtr(GraphPtr, const PassOptions&)>;
  /// Puts each method of `target` through `passes`, and names its file in any failure.
  void transform(Module& target, const Passes& passes) const;

  struct Origin {
    std::string file;
    std::function<Sample()> examples;  ///< Empty if its kind of file has none.
  };

  CompileOptions options;
  const Backend& backend;
  std::map<std::string, Origin, std::less<>> origins;
  Module module;
};

/// Does `work`, and reports its time to `options.on_pass`.
void timed(const CompileOptions& options, std::string_view stage,
           const std::function<void()>& work);

/// Makes `options` ask for each method's samples only once, however often it is used.
void remember_samples(QuantizationOptions& options);

}  // namespace rushlight
