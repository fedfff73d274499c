// Formats results and progress, for the program and for Python.
#pragma once

#include <string>

#include "frontend/json.h"
#include "rushlight/generator.h"
#include "rushlight/transcriber.h"
#include "rushlight/verify.h"

namespace rushlight {

/// docs/tasks.md, docs/speech.md and docs/quantization.md list the fields.
Json to_json(const ToolCall& call);
Json to_json(const Generation& generation);
Json to_json(const Transcript& transcript);
Json to_json(const QuantizationReport& report);
/// Tables of the outputs, and of the `worst` layers and any that have a note.
std::string to_text(const QuantizationReport& report, size_t worst);

/// A row for each output.
std::string outputs_text(const Verification& verification);
/// A sentence that names the layer.
std::string divergence_text(const Verification::Layer& layer);

/// Such as "Calibrating [#####     ] 4/8".
std::string progress_bar(std::string_view stage, int64_t done, int64_t total);

}  // namespace rushlight
