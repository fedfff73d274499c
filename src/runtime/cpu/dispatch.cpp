// Picks an instruction set, and presents the tuned kernels on it as a library.
#include <algorithm>
#include <array>

#ifdef RUSHLIGHT_HAS_AVX2
#include <cpuid.h>
#endif

#include "format/cpu_kernels.h"
#include "os/system.h"
#include "runtime/cpu/kernels.h"
#include "rushlight/cpu.h"

namespace rushlight {
namespace {

struct Isa {
  std::string_view name;
  bool (*is_supported)();
  const cpu::VectorKernels* kernels;
  uint32_t extensions = 0;
};

bool always() { return true; }

// These ask for each feature that simd/target.h turns on, or that a micro-kernel uses. The builtin
// also checks that the operating system saves the registers.
#ifdef RUSHLIGHT_HAS_AVX2
bool has_f16c() {  // Clang's builtin knows this one only from version 19.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}

bool has_avx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt") &&
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") && has_f16c();
}

bool has_avxvnni() {  // The same goes for this one.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 &&
         (eax & bit_AVXVNNI) != 0;
}
#endif

#ifdef RUSHLIGHT_HAS_AVX512
bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512cd");
}

bool has_avx512vnni() { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }
bool has_avx512bf16() { return has_avx512vnni() && __builtin_cpu_supports("avx512bf16"); }
#endif

// The fastest first.
constexpr std::array kIsas = {
#ifdef RUSHLIGHT_HAS_AVX512
    Isa{"avx512bf16", has_avx512bf16, &cpu::avx512::kKernels, cpu::kVnni | cpu::kAvx512Bf16},
    Isa{"avx512vnni", has_avx512vnni, &cpu::avx512::kKernels, cpu::kVnni},
    Isa{"avx512", has_avx512, &cpu::avx512::kKernels},
#endif
#ifdef RUSHLIGHT_HAS_AVX2
    Isa{"avxvnni", has_avxvnni, &cpu::avx2::kKernels, cpu::kVnni},
    Isa{"avx2", has_avx2, &cpu::avx2::kKernels},
#endif
#ifdef RUSHLIGHT_HAS_NEON
    Isa{"neondot", os::has_arm_dot_product, &cpu::neon::kKernels, cpu::kArmDotProduct},
    Isa{"neon", always, &cpu::neon::kKernels},
#endif
    Isa{"portable", always, &cpu::portable::kKernels},
};

// A Kernel's context.
struct Binding {
  const Isa* isa;
  const cpu_kernel::Row* row;
};

const Binding& binding_of(const Call& call) {
  return *static_cast<const Binding*>(call.kernel->context);
}

// All of a call that does not depend on the type of its operands, so that it is compiled once.
[[gnu::noinline]] Status run_planned(const Call& call, const void* context,
                                     cpu::Step& (*plan)(const void* context, cpu::Planner&)) {
  const auto [isa, row] = binding_of(call);
  if (!row->accepts(call)) return contract::broken(call);
  const int threads = cpu::threads_for(row->cycles(call, isa->kernels->lanes), *call.executor);
  cpu::Planner planner(threads, isa->extensions);
  return cpu::run_step(plan(context, planner), planner, call);
}

template <class Operands>
Status plan_and_run(const Call& call, bool (*contract)(const Operands&),
                    cpu::Step& (*plan)(const Operands&, cpu::Planner&)) {
  const struct Context {
    Operands op;
    decltype(plan) plan_of;
  } context = {Operands{call}, plan};
  if (!contract::holds(contract, context.op, call)) return contract::broken(call);
  return run_planned(call, &context, [](const void* erased, cpu::Planner& planner) -> cpu::Step& {
    const auto& [op, plan_of] = *static_cast<const Context*>(erased);
    return plan_of(op, planner);
  });
}

// One for each row.
constexpr Status (*kEntries[])(const Call&) = {
#define RUSHLIGHT_VECTOR_KERNEL(name, op, ...)                                    \
  [](const Call& call) {                                                          \
    return plan_and_run(call, contract::op, binding_of(call).isa->kernels->name); \
  },
#define RUSHLIGHT_SCALAR_KERNEL(name, op, ...) \
  [](const Call& call) { return plan_and_run(call, contract::op, cpu::name); },
#include "format/cpu_kernels.inc"
};

struct Libraries {
  Libraries() {
    for (size_t isa = 0; isa < kIsas.size(); ++isa) {
      for (size_t i = 0; i < std::size(kEntries); ++i) {
        const cpu_kernel::Row& row = cpu_kernel::rows()[i];
        bindings[isa][i] = {&kIsas[isa], &row};
        kernels[isa][i] = {row.name, row.op, kEntries[i], &bindings[isa][i]};
      }
    }
  }

  Binding bindings[kIsas.size()][std::size(kEntries)];
  Kernel kernels[kIsas.size()][std::size(kEntries)];
};

struct SupportedIsas {
  SupportedIsas() {
    for (const Isa& isa : kIsas) {
      if (isa.is_supported()) names[count++] = isa.name;
    }
  }

  std::array<std::string_view, kIsas.size()> names;
  size_t count = 0;
};

}  // namespace

std::span<const std::string_view> available_isas() {
  static const SupportedIsas supported;
  return {supported.names.data(), supported.count};
}

const cpu::VectorKernels* cpu::vector_kernels(std::string_view isa) {
  const auto found = std::ranges::find(kIsas, isa, &Isa::name);
  return found != kIsas.end() && found->is_supported() ? found->kernels : nullptr;
}

Result<KernelLibrary> cpu_kernels(std::string_view isa) {
  static const Libraries libraries;
  for (size_t i = 0; i < kIsas.size(); ++i) {
    if (kIsas[i].name == isa && kIsas[i].is_supported())
      return KernelLibrary{"cpu", libraries.kernels[i], std::size(kEntries)};
  }
  Status failure(ErrorCode::kUnsupported, "instruction set: expected one that this CPU runs (");
  for (const std::string_view name : available_isas()) {
    failure.append(name);
    failure.append(name == kIsas.back().name ? "), found '" : ", ");
  }
  failure.append(isa);
  failure.append("'");
  return failure;
}

}  // namespace rushlight
