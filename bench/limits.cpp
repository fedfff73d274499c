// Measures the most that this machine can do, for the benchmark to compare against:
//
//   rushlight_limits THREADS  ->  {"flops": {"avx2": 1.1e+11}, "bandwidth": 4.2e+10}

#include <algorithm>
#include <array>
#include <barrier>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iostream>
#include <memory>
#include <numeric>
#include <span>
#include <thread>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

namespace {

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));

// A few milliseconds: long against the barrier, short enough for some trial to go undisturbed.
constexpr int64_t kRounds = 2'000'000;
constexpr int kTrials = 16;
// Several times the last-level cache that a few cores can reach.
constexpr size_t kStreamBytes = size_t{512} << 20;

/// Makes the optimiser treat `value` as used.
template <class T>
[[gnu::always_inline]] inline void keep(const T& value) {
  const T copy = value;
  asm volatile("" : : "m"(copy));
}

/// Returns the operations done. Latency times the number of FMA units is the least `kChains` that
/// keeps the units busy: 8 to 10 on x86, and 16 on the widest Arm cores.
template <class Vector, size_t kChains>
[[gnu::always_inline]] inline double multiply_add() {
  // Volatile, so that the optimiser can neither fold nor merge the chains.
  const volatile float opaque = 1e-9F;
  const Vector factor = Vector{} + opaque;
  std::array<Vector, kChains> sums;
#pragma GCC unroll 32
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (int64_t round = 0; round < kRounds; ++round) {
#pragma GCC unroll 32
    for (Vector& sum : sums) sum += sum * factor;
  }
#pragma GCC unroll 32
  for (const Vector& sum : sums) keep(sum);
  constexpr size_t kLanes = sizeof(Vector) / sizeof(float);
  return 2.0 * kLanes * kChains * kRounds;
}

struct InstructionSet {
  const char* name;
  double (*multiply_add)();
};

#if defined(__x86_64__)
[[gnu::target("avx512f")]] double multiply_add_avx512() { return multiply_add<Floats16, 24>(); }
[[gnu::target("avx2,fma")]] double multiply_add_avx2() { return multiply_add<Floats8, 12>(); }
#endif

std::vector<InstructionSet> instruction_sets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) sets.push_back({"avx512", multiply_add_avx512});
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    sets.push_back({"avx2", multiply_add_avx2});
  }
#elif defined(__aarch64__)
  sets.push_back({"neon", [] { return multiply_add<Floats4, 24>(); }});
#endif
  if (sets.empty()) sets.push_back({"portable", [] { return multiply_add<Floats4, 12>(); }});
  return sets;
}

/// On huge pages where the system has them, so that address translation is not what is measured.
std::vector<uint64_t> stream_memory() {
  constexpr size_t kCount = kStreamBytes / sizeof(uint64_t);
  std::vector<uint64_t> words;
  words.reserve(kCount);
#ifdef MADV_HUGEPAGE
  void* first_page = words.data();
  size_t length = kStreamBytes;
  std::align(static_cast<size_t>(sysconf(_SC_PAGESIZE)), 1, first_page, length);
  madvise(first_page, length, MADV_HUGEPAGE);
#endif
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
  keep(sum);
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
      for (int trial = 0; trial < kTrials; ++trial) {
        done[index] = work(index);
        end_of_trial.arrive_and_wait();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  size_t threads = 0;
  if (argc == 2) std::from_chars(argv[1], argv[1] + std::strlen(argv[1]), threads);
  if (threads == 0) {
    std::cerr << "usage: rushlight_limits THREADS\n";
    return 2;
  }

  const char* separator = "";
  std::cout << R"({"flops": {)";
  for (const InstructionSet& set : instruction_sets()) {
    const double rate = best_rate(threads, [&](size_t) { return set.multiply_add(); });
    std::cout << separator << '"' << set.name << R"(": )" << rate;
    separator = ", ";
  }

  const std::vector<uint64_t> words = stream_memory();
  const size_t share = words.size() / threads;
  double bandwidth = 0;
  // Prefetchers differ in how many streams they follow best.
  for (const auto reader : {read_lines<1>, read_lines<2>, read_lines<4>}) {
    const auto read_share = [&](size_t index) {
      return reader(std::span(words).subspan(index * share, share));
    };
    bandwidth = std::max(bandwidth, best_rate(threads, read_share));
  }
  std::cout << R"(}, "bandwidth": )" << bandwidth << "}\n";
}
