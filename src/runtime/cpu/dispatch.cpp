#include <array>

#ifdef RUSHLIGHT_HAS_AVX2
#include <cpuid.h>
#endif

#include "os/system.h"
#include "runtime/cpu/kernels.h"
#include "rushlight/cpu.h"

namespace rushlight {
namespace {

struct Isa {
  std::string_view name;
  bool (*is_supported)();
  KernelLibrary (*kernels)();
};

bool always() { return true; }

// These ask for each feature that simd/target.h turns on. The builtin also checks that the
// operating system saves the registers.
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
#endif

#ifdef RUSHLIGHT_HAS_AVX512BF16
bool has_avx512bf16() { return has_avx512vnni() && __builtin_cpu_supports("avx512bf16"); }
#endif

constexpr std::array kIsas = {
#ifdef RUSHLIGHT_HAS_AVX512BF16
    Isa{"avx512bf16", has_avx512bf16, cpu::avx512::dot::bf16::kernels},
#endif
#ifdef RUSHLIGHT_HAS_AVX512
    Isa{"avx512vnni", has_avx512vnni, cpu::avx512::dot::kernels},
    Isa{"avx512", has_avx512, cpu::avx512::kernels},
#endif
#ifdef RUSHLIGHT_HAS_AVX2
    Isa{"avxvnni", has_avxvnni, cpu::avx2::dot::kernels},
    Isa{"avx2", has_avx2, cpu::avx2::kernels},
#endif
#ifdef RUSHLIGHT_HAS_NEON
    Isa{"neondot", os::has_arm_dot_product, cpu::neon::dot::kernels},
    Isa{"neon", always, cpu::neon::kernels},
#endif
    Isa{"portable", always, cpu::portable::kernels},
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

Result<KernelLibrary> cpu_kernels(std::string_view isa) {
  for (const Isa& candidate : kIsas) {
    if (candidate.name == isa && candidate.is_supported()) return candidate.kernels();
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
