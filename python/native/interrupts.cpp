#include "interrupts.h"

#include <chrono>
#include <exception>
#include <utility>

#include "os/threads.h"

namespace rushlight::python {
namespace {

using Clock = std::chrono::steady_clock;

// Taking the GIL from a busy thread costs up to 5 ms.
constexpr std::chrono::milliseconds kInterval{100};

// Python runs handlers on this thread alone, and no other touches the two variables after it.
unsigned long main_thread = 0;
Clock::time_point next_check;
std::exception_ptr raised;

bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }

}  // namespace

void find_main_thread() {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  os::on_fork([] { main_thread = PyThread_get_thread_ident(); });
}

void interruptibly(const std::function<void()>& work) {
  const bool is_main = is_main_thread();
  if (is_main) next_check = Clock::now() + kInterval;
  try {
    const nb::gil_scoped_release unlocked;
    work();
  } catch (const std::exception&) {
    if (!is_main || !raised) throw;
  }
  if (is_main && raised) std::rethrow_exception(std::exchange(raised, nullptr));
}

bool is_interrupted(void* /*unused*/) {
  if (!is_main_thread()) return false;
  if (!raised && Clock::now() >= next_check) {
    const nb::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(nb::python_error());
    next_check = Clock::now() + kInterval;
  }
  return raised != nullptr;
}

}  // namespace rushlight::python
