// The second half of compiling: quantize and lower for a kind of file, and write it.
#pragma once

#include "compiler/driver/simplified.h"

namespace rushlight {

/// A module that is ready to be written in one file format.
struct Artifact {
  /// `source` must outlive it.
  Artifact(const Simplified& source, FileFormat wanted);

  void write(const Simplified& source, AtomicFile& file) const;

  FileFormat format;
  /// For a .pte or a .tflite.
  ExportFormat::Writer write_export;
  /// For a .rush.
  LoweredProgram program;
  std::optional<QuantizationReport> report;
  std::vector<std::string> notes;
};

/// Runs `work`, and rethrows std::logic_error as Error, the only type that the public API throws.
void with_internal_errors_reported(const std::function<void()>& work);

}  // namespace rushlight
