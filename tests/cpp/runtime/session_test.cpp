#include <cstring>

#include <gmock/gmock.h>

#include "compiler/support.h"
#include "rushlight/host.h"

namespace rushlight {
namespace {

using ::testing::ElementsAre;
using testing::Floats;
using ::testing::HasSubstr;
using testing::Runner;

constexpr std::string_view kRunningSums = R"(
  symbol n in [1, 5000] example 2 stage 0
  graph(%x: float32[n, 2]) {
    %y = scan(%x) {combiner = sum, dim = 0}
    %z = scan(%y) {combiner = sum, dim = 1}
    return %z })";

TEST(Inputs, AreCheckedDimensionByDimension) {
  Runner model(kRunningSums);
  const double wide[2] = {};
  EXPECT_EQ(model.failure({}), "method 'forward': expected 1 input (x0), found 0");
  EXPECT_EQ(model.failure({TensorView::dense(wide, DType::kF64, {1, 2})}),
            "input 'x0': expected float32, found float64");
  EXPECT_EQ(model.failure({Floats::random({2})}),
            "input 'x0': expected 2 dimensions, found 1 in shape [2]");
  EXPECT_EQ(model.failure({Floats::random({4, 3})}),
            "input 'x0': expected dimension 1 to be 2, found 3 in shape [4, 3]");
  EXPECT_EQ(model.failure({Floats::random({5001, 2})}),
            "input 'x0': expected dimension 0 to be from 1 to 5000, found 5001 in shape [5001, 2]");
  EXPECT_EQ(model.failure({TensorView::dense(nullptr, DType::kF32, {1, 2})}),
            "input 'x0': expected data, found a null pointer");
  EXPECT_TRUE(model->outputs().empty());
}

TEST(Inputs, AreReadByTheirOwnStrides) {
  Runner model(kRunningSums);
  const Floats data = {{2, 2}, {1, 2, 4, 8}};
  TensorView view = data;
  view.strides = {1, 2};
  EXPECT_THAT(model.run({view})[0], ElementsAre(1, 5, 3, 15));
  view.data = view.as<float>() + 3;
  view.strides = {0, -1};
  EXPECT_THAT(model.run({view})[0], ElementsAre(8, 12, 16, 24));

  alignas(float) std::byte shifted[17];
  std::memcpy(shifted + 1, data.elements.data(), 16);
  EXPECT_THAT(model.run({TensorView::dense(shifted + 1, DType::kF32, {2, 2})})[0],
              ElementsAre(1, 3, 5, 15));
}

TEST(Inputs, MayBeTheLastCallsOutputs) {
  Runner model(R"(graph(%x: float32[3]) {
    %back = slice(%x) {dim = 0, start = 2, length = 3, step = -1}
    return %back })");
  model.run({Floats{{3}, {1, 2, 3}}});
  ASSERT_TRUE(model->run(model->outputs()).ok());
  EXPECT_THAT(std::span(model->outputs()[0].as<float>(), 3), ElementsAre(1, 2, 3));
}

TEST(Inputs, ThatAreMutatedAreWrittenThroughTheirStrides) {
  Runner model(
      testing::build(testing::module_of(parse_graph(R"(graph(%x: float32[2], %y: float32[2]) {
    %sum = map(%x, %y) {expression = <add($0, $1)>}
    return %sum })"),
                                        {}, {0})));
  const Floats data = {{2}, {1, 2, 3}};
  TensorView every_other = data;
  every_other.strides[0] = 2;
  model.run({every_other, Floats{{2}, {10, 20}}});
  EXPECT_THAT(data.elements, ElementsAre(11, 2, 23));
  EXPECT_THAT(model.failure({data, data}), HasSubstr("shares memory with 'x1'"));
}

TEST(Session, AFailureNamesItsSourceAndLeavesTheSessionUsable) {
  Runner model(R"(graph(%x: float32[2], %i: int64[1]) {
    %y = take(%x, %i) {dim = 0, wraps = 0} at("embed", "Embedding", "net.py:12")
    return %y })");
  int64_t index = 2;
  const Floats table = {{2}, {5, 6}};
  const std::vector<TensorView> inputs = {table, TensorView::dense(&index, DType::kI64, {1})};
  EXPECT_EQ(model.failure(inputs),
            "index 2 is out of bounds for dimension 0 with size 2 (module embed, net.py:12)");
  index = 1;
  EXPECT_THAT(model.run(inputs)[0], ElementsAre(6));
}

class MeteredAllocator final : public Allocator {
 public:
  void* allocate(size_t bytes) override {
    if (calls++ == failing_call) return nullptr;
    held += bytes;
    return heap_allocator().allocate(bytes);
  }
  void release(void* memory, size_t bytes) override {
    held -= bytes;
    heap_allocator().release(memory, bytes);
  }

  int failing_call = -1;
  int calls = 0;
  size_t held = 0;
};

class Memory : public ::testing::Test {
 protected:
  Result<Program> load(Allocator& allocator) {
    return Program::load(MemoryFile(file_.bytes), {&kernels_, 1}, allocator);
  }
  static Status run(Session& session, int64_t rows) {
    const Floats data = Floats::random({rows, 2});
    return session.run(0, std::array<TensorView, 1>{data});
  }

  SerialExecutor executor;

 private:
  SharedBytes file_ = testing::build(testing::module_of(parse_graph(kRunningSums)), "reference");
  KernelLibrary kernels_ = reference_kernels();
};

TEST_F(Memory, FollowsTheCallAndIsThenReused) {
  MeteredAllocator allocator;
  const auto program = load(allocator);
  auto session = Session::create(*program, allocator, executor);
  const size_t idle = allocator.held;
  ASSERT_TRUE(run(*session, 8).ok());
  EXPECT_EQ(allocator.held - idle, 2 * 8 * 8);
  ASSERT_TRUE(run(*session, 4000).ok());
  EXPECT_EQ(allocator.held - idle, 2 * 4000 * 8);
  const int calls = allocator.calls;
  for (const int64_t rows : {1, 4000, 77}) ASSERT_TRUE(run(*session, rows).ok());
  EXPECT_EQ(allocator.calls, calls);
}

TEST_F(Memory, EachFailedAllocationIsAnErrorAndLeaksNothing) {
  const auto attempt = [&](Allocator& allocator) -> Status {
    const auto program = load(allocator);
    if (!program.ok()) return program.status();
    auto session = Session::create(*program, allocator, executor);
    return session.ok() ? run(*session, 3) : session.status();
  };
  MeteredAllocator counter;
  ASSERT_TRUE(attempt(counter).ok());
  for (int call = 0; call < counter.calls; ++call) {
    MeteredAllocator allocator;
    allocator.failing_call = call;
    EXPECT_EQ(attempt(allocator).code(), ErrorCode::kOutOfMemory);
    EXPECT_EQ(allocator.held, 0);
  }
}

}  // namespace
}  // namespace rushlight
