// Many threads, many calls and many loads. `make test-threads` runs these under ThreadSanitizer.
#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "api/files.h"
#include "rushlight/cpu.h"
#include "rushlight/host.h"
#include "rushlight/session.h"

namespace rushlight {
namespace {

class CountingHeap final : public Allocator {
 public:
  void* allocate(size_t bytes) override {
    held += bytes;
    ++allocations;
    return heap_allocator().allocate(bytes);
  }
  void release(void* memory, size_t bytes) override {
    held -= bytes;
    heap_allocator().release(memory, bytes);
  }

  std::atomic<size_t> held = 0;
  std::atomic<size_t> allocations = 0;
};

class Load : public ::testing::Test {
 protected:
  Program load(std::string_view name) {
    file_.emplace(std::move(*MappedFile::open(testing::stored_file(name).c_str())));
    const std::array libraries = {*cpu_kernels(available_isas().front()), reference_kernels()};
    return std::move(*Program::load(*file_, libraries, heap));
  }

  CountingHeap heap;

 private:
  std::optional<MappedFile> file_;
};

TEST_F(Load, EightSessionsOfOneProgramGiveTheSameBits) {
  for (const char* name : {"cpu", "int8"}) {
    const Program program = load(name);
    const auto input =
        TensorView::dense(program.attachment("input_0")->data(), DType::kF32, {1, 3, 12, 12});
    std::array<std::vector<float>, 8> results;
    std::vector<std::thread> threads;
    threads.reserve(results.size());
    for (std::vector<float>& result : results) {
      threads.emplace_back([&] {
        const auto pool = ThreadPool::create(2);
        auto session = Session::create(program, heap, **pool);
        for (int call = 0; call < 10; ++call) {
          ASSERT_TRUE(session->run(0, {&input, 1}).ok());
          const TensorView& output = session->outputs()[0];
          result.insert(result.end(), output.as<float>(),
                        output.as<float>() + output.element_count());
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    EXPECT_EQ(std::ranges::count(results, results[0]), 8);
  }
}

TEST_F(Load, CallsOfChangingSizesAllocateNothingOnceTheLargestHasBeen) {
  const Program program = load("total");
  SerialExecutor executor;
  auto session = Session::create(program, heap, executor);
  const std::array<float, 24> rows{};
  size_t allocations = 0;
  for (int call = 0; call <= 100'000; ++call) {
    const auto input = TensorView::dense(rows.data(), DType::kF32, {8 - call % 8, 3});
    ASSERT_TRUE(session->run(0, {&input, 1}).ok());
    if (call == 0) allocations = heap.allocations;
  }
  EXPECT_EQ(heap.allocations, allocations);
}

}  // namespace
}  // namespace rushlight
