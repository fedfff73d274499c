// The second half of compiling: quantize and lower for a kind of file, and write it.
#pragma once

#include "compiler/driver/simplified.h"

namespace rushlight {

/// What one kind of file is written from.
struct Artifact {
  /// `source` must outlive it.
  Artifact(const Simplified& source, FileFormat wanted);

  void write(const Simplified& source, AtomicFile& file) const;

  FileFormat format;
  /// For a .pte or a .tflite.
  ForeignFormat::Writer write_foreign;
  /// For a .rush.
  LoweredProgram program;
  std::optional<QuantizationReport> report;
  std::vector<std::string> notes;
};

/// A broken invariant is our fault, but callers are promised one kind of exception.
void guarded(const std::function<void()>& work);

}  // namespace rushlight
