#pragma once

#include "tasks/templates/tree.h"

namespace rushlight::tasks::jinja {

/// The text that Jinja gives for the template, with transformers' settings. `variables` is a dict.
/// Throws if the template does, if it needs what is not supported, or if it passes a limit.
Traced render(const Node& tree, const Value& variables, size_t max_steps = kMaxSteps);

}  // namespace rushlight::tasks::jinja
