// The results of the tasks, for the program and for Python. docs/tasks.md and docs/speech.md
// list the fields.
#pragma once

#include "frontend/json.h"
#include "rushlight/generator.h"
#include "rushlight/transcriber.h"

namespace rushlight {

Json to_json(const Generation& generation);
Json to_json(const Transcript& transcript);

}  // namespace rushlight
