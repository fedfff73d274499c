#include "cli/machine.h"

#include <algorithm>
#include <array>
#include <barrier>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <thread>
#include <vector>

#include "os/memory.h"
#include "os/threads.h"

namespace rushlight::cli {
namespace {

// A few milliseconds: long against the barrier, short enough for some trial to go undisturbed.
constexpr int64_t kRounds = 1'000'000;
constexpr int kTrials = 12;
// Several times the last-level cache that a few cores can reach.
constexpr size_t kStreamBytes = size_t{256} << 20;

// RUSHLIGHT_REPEAT makes a function that runs `code` on each of kChains registers, named by \n, for
// kRounds. Latency times the number of units is the least that keeps those busy: 8 to 10 on x86,
// and 16 on the widest Arm cores. In assembly, no compiler flag or build type has a say.
#if defined(__x86_64__)
constexpr int kChains = 12;
#define RUSHLIGHT_LOOP(code, after)                                                                \
  [] {                                                                                             \
    int64_t rounds = kRounds;                                                                      \
    asm volatile(                                                                                  \
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14\n pxor %%xmm\\n, %%xmm\\n\n .endr\n"            \
        "1: .irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" code "\n .endr\n dec %0\n jnz 1b\n" after          \
        : "+r"(rounds)                                                                             \
        :                                                                                          \
        : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
          "xmm11", "xmm12", "xmm13", "xmm14", "cc");                                               \
  }
#define RUSHLIGHT_REPEAT(code) RUSHLIGHT_LOOP(code, "vzeroupper")
#elif defined(__aarch64__)
constexpr int kChains = 16;
#define RUSHLIGHT_REPEAT(code)                                                                    \
  [] {                                                                                            \
    int64_t rounds = kRounds;                                                                     \
    asm volatile(                                                                                 \
        ".irp n,0,1,2,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"                          \
        "movi v\\n\\().16b, 0\n .endr\n"                                                          \
        "1: .irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" code                        \
        "\n .endr\n subs %0, %0, 1\n b.ne 1b"                                                     \
        : "+r"(rounds)                                                                            \
        :                                                                                         \
        : "v0", "v1", "v2", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", \
          "v26", "v27", "v28", "v29", "v30", "v31", "cc");                                        \
  }
#else
constexpr int kChains = 12;
void repeat_in_scalars() {
  const volatile float opaque = 0;
  const float factor = opaque;
  std::array<float, kChains> sums;
  for (float& sum : sums) sum = opaque;
  for (int64_t round = 0; round < kRounds; ++round) {
    for (float& sum : sums) sum += sum * factor;
  }
  [[maybe_unused]] const volatile float result = std::reduce(sums.begin(), sums.end());
}
#endif

/// The fastest way to add exact products to sums.
struct Products {
  int count;  // For each chain and round.
  void (*repeat)();
};

struct InstructionSet {
  std::string_view prefix;  // Of the names that it serves.
  Products floats;
  Products integers;
};

#if defined(__x86_64__)
constexpr Products kFloats512 = {16, RUSHLIGHT_REPEAT("vfmadd231ps %%zmm12, %%zmm13, %%zmm\\n")};
constexpr Products kFloats256 = {8, RUSHLIGHT_REPEAT("vfmadd231ps %%ymm12, %%ymm13, %%ymm\\n")};
constexpr Products kDots512 = {64, RUSHLIGHT_REPEAT("vpdpbusd %%zmm12, %%zmm13, %%zmm\\n")};
constexpr auto kSets = std::to_array<InstructionSet>({
    {"avx512bf16", kFloats512, kDots512},
    {"avx512vnni", kFloats512, kDots512},
    {"avx512",
     kFloats512,
     {32,
      RUSHLIGHT_REPEAT("vpmaddwd %%zmm12, %%zmm13, %%zmm14; vpaddd %%zmm14, %%zmm\\n, %%zmm\\n")}},
    {"avxvnni", kFloats256, {32, RUSHLIGHT_REPEAT("%{vex%} vpdpbusd %%ymm12, %%ymm13, %%ymm\\n")}},
    {"avx2",
     kFloats256,
     {16,
      RUSHLIGHT_REPEAT("vpmaddwd %%ymm12, %%ymm13, %%ymm14; vpaddd %%ymm14, %%ymm\\n, %%ymm\\n")}},
    {"",
     {4, RUSHLIGHT_LOOP("movaps %%xmm12, %%xmm14; mulps %%xmm13, %%xmm14; addps %%xmm14, %%xmm\\n",
                        "")},
     {8, RUSHLIGHT_LOOP(
             "movdqa %%xmm12, %%xmm14; pmaddwd %%xmm13, %%xmm14; paddd %%xmm14, %%xmm\\n", "")}},
});
#elif defined(__aarch64__)
constexpr Products kFloats = {4, RUSHLIGHT_REPEAT("fmla v\\n\\().4s, v0.4s, v1.4s")};
constexpr auto kSets = std::to_array<InstructionSet>({
    // SDOT Vn.4S, V0.16B, V1.16B, which an assembler for Armv8.0 does not know by name.
    {"neondot", kFloats, {16, RUSHLIGHT_REPEAT(".inst 0x4e819400 + \\n")}},
    {"", kFloats, {8, RUSHLIGHT_REPEAT("smull v2.8h, v0.8b, v1.8b; sadalp v\\n\\().4s, v2.8h")}},
});
#else
constexpr std::array kSets = {InstructionSet{"", {1, repeat_in_scalars}, {1, repeat_in_scalars}}};
#endif

/// On huge pages where the system has them, so that address translation is not what is measured.
std::vector<uint64_t> stream_memory() {
  constexpr size_t kCount = kStreamBytes / sizeof(uint64_t);
  std::vector<uint64_t> words;
  words.reserve(kCount);
  os::prefer_huge_pages(words.data(), kStreamBytes);
  words.resize(kCount, 1);
  return words;
}

/// Returns the bytes read. One load brings in a whole cache line.
template <size_t kStreams>
double read_lines(std::span<const uint64_t> words) {
  constexpr size_t kWordsPerLine = 8;
  const size_t stream_length = words.size() / kStreams;
  uint64_t sum = 0;
  for (size_t offset = 0; offset < stream_length; offset += kWordsPerLine) {
#pragma GCC unroll 8
    for (size_t stream = 0; stream < kStreams; ++stream) {
      sum += words[(stream * stream_length) + offset];
    }
  }
  asm volatile("" : : "r"(sum));
  return static_cast<double>(words.size_bytes());
}

/// The best rate, over several trials, of all threads together. `work` gets a thread's index and
/// returns how much it did.
double best_rate(size_t thread_count, const std::function<double(size_t)>& work) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> done(thread_count);
  double best = 0;
  Clock::time_point start = Clock::now();
  std::barrier end_of_trial(static_cast<std::ptrdiff_t>(thread_count), [&]() noexcept {
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    best = std::max(best, std::reduce(done.begin(), done.end()) / elapsed.count());
    start = Clock::now();
  });
  std::vector<std::thread> threads;
  threads.reserve(thread_count);
  for (size_t index = 0; index < thread_count; ++index) {
    threads.emplace_back([&, index] {
      // Trials are too short for the system to spread new threads over the cores by itself.
      if (thread_count > 1) os::take_core(index);
      for (int trial = 0; trial < kTrials; ++trial) {
        done[index] = work(index);
        end_of_trial.arrive_and_wait();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return best;
}

double operation_rate(size_t threads, const Products& products) {
  return best_rate(threads, [&](size_t) {
    products.repeat();
    return 2.0 * products.count * kChains * kRounds;
  });
}

double bandwidth(size_t threads) {
  const std::vector<uint64_t> words = stream_memory();
  const size_t share = words.size() / threads;
  double best = 0;
  // Prefetchers differ in how many streams they follow best.
  for (const auto reader : {read_lines<1>, read_lines<2>, read_lines<4>}) {
    const auto read_share = [&](size_t index) {
      return reader(std::span(words).subspan(index * share, share));
    };
    best = std::max(best, best_rate(threads, read_share));
  }
  return best;
}

}  // namespace

Limits measure_limits(std::string_view isa, int threads) {
  const InstructionSet& set = *std::ranges::find_if(
      kSets, [&](const InstructionSet& candidate) { return isa.starts_with(candidate.prefix); });
  const auto count = static_cast<size_t>(threads);
  return {operation_rate(count, set.floats), operation_rate(count, set.integers), bandwidth(count)};
}

}  // namespace rushlight::cli
