// Start-up code for a Cortex-M with an FPU, and a console through Arm's semihosting.
#include "board.h"

#include <algorithm>
#include <cstdint>

extern "C" char data_start[], data_end[], data_image[], zeros_start[], zeros_end[];

namespace {

enum class Request : uint32_t { kWriteText = 0x04, kExit = 0x20 };

// The debugger finds the two arguments in their registers.
[[gnu::naked]] void ask_debugger(Request /*request*/, const void* /*argument*/) {
  asm("bkpt 0xAB\n bx lr");
}

[[noreturn]] void stop(int status) {
  constexpr uint32_t kApplicationExit = 0x20026;
  const uint32_t reason[] = {kApplicationExit, static_cast<uint32_t>(status)};
  for (;;) ask_debugger(Request::kExit, reason);
}

void fault() {
  print("fault\n");
  stop(2);
}

}  // namespace

extern "C" void reset() {
  auto& coprocessor_access = *reinterpret_cast<volatile uint32_t*>(0xE000ED88);
  coprocessor_access = coprocessor_access | 0xF << 20;  // Switches the FPU on.
  asm volatile("dsb\n isb");
  std::copy_n(data_image, data_end - data_start, data_start);
  std::fill(zeros_start, zeros_end, 0);
  stop(run_firmware());
}

[[gnu::section(".vectors"), gnu::used]] void (*const kVectors[])() = {reset, fault, fault};

// The C++ library calls it on a broken precondition. Its own would bring in signals and a heap.
extern "C" void abort() { stop(3); }

void print(const char* text) { ask_debugger(Request::kWriteText, text); }
