// Lets Ctrl-C, and any other signal whose Python handler raises, end native work.
#pragma once

#include <functional>

#include "bindings.h"

namespace rushlight::python {

/// Call it once, with the GIL.
void find_main_thread();

/// Requires the GIL, and does `work` without it. What a handler has raised meanwhile is thrown in
/// place of whatever `work` gives.
void interruptibly(const std::function<void()>& work);

/// For `work` to call, as often as it likes. On the main thread it runs Python's handlers now and
/// then, and says whether one has raised. It suits CancelCheck.
bool is_interrupted(void* unused = nullptr);

}  // namespace rushlight::python
