// What a program holds, for `rushlight inspect` and for Python's `inspect()`.
#pragma once

#include <string>

#include "frontend/json.h"
#include "rushlight/program.h"

namespace rushlight {

/// docs/cli.md lists the fields.
Json::Members json_members(const Program& program);
Json::Members json_members(const StepInfo& step);

/// Such as "float32 [1..8, 3, 224, 224]". A range with no upper end is written "1..".
std::string type_of(const InputInfo& input);
/// Such as "layer1.0.conv1 (resnet.py:92)".
std::string origin_of(const StepInfo& step);

}  // namespace rushlight
