// The second half of compiling: quantize and lower for a kind of file, and write it.
#pragma once

#include "compiler/driver/simplified.h"
#include "compiler/lower/lowered.h"
#include "compiler/quantize/guard.h"
#include "support/atomic_file.h"

namespace rushlight {

/// What one kind of file is written from.
struct Product {
  Product(const Simplified& source, FileFormat wanted);

  void write(const Simplified& source, AtomicFile& file) const;

  FileFormat format;
  /// For a .pte or a .tflite, whose writers leave from the graph.
  Module module;
  /// They are added last, for each plan. A .tflite has int8 inputs, and so none.
  Guards guards;
  /// For a .rush.
  LoweredProgram program;
  std::optional<QuantizationReport> report;
  std::vector<std::string> notes;
};

/// A broken invariant is our fault, but callers are promised one kind of exception.
void guarded(const std::function<void()>& work);

}  // namespace rushlight
