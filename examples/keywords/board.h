// All that the example needs of its board.
#pragma once

/// Writes to the debugger's console.
void print(const char* text);

/// The board calls it after a reset, and stops with its result.
int run_firmware();
