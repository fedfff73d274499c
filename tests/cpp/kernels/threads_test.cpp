#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/posix/cgroup.h"
#include "rushlight/host.h"

namespace rushlight {
namespace {

using std::chrono::milliseconds;

template <class Function>
void run(Executor& executor, Function function) {
  executor.run([](void* context, int thread) { (*static_cast<Function*>(context))(thread); },
               &function);
}

std::unique_ptr<ThreadPool> pool_of(int threads) { return std::move(*ThreadPool::create(threads)); }

// A real task never waits for other threads, but this one shows that each of them comes.
void expect_everyone(ThreadPool& pool) {
  std::vector<int> visits(pool.thread_count());
  std::atomic<int> arrived = 0;
  run(pool, [&](int thread) {
    ++visits.at(thread);
    ++arrived;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (arrived < pool.thread_count() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
  });
  EXPECT_EQ(visits, std::vector<int>(pool.thread_count(), 1));
}

TEST(ThreadPool, RefusesAnImpossibleCount) {
  EXPECT_STREQ(ThreadPool::create(0).status().message(),
               "threads: expected a number from 1 to 256, found 0");
  EXPECT_FALSE(ThreadPool::create(ThreadPool::kMaxThreads + 1).ok());
}

TEST(ThreadPool, EachThreadComesOnceWhetherAwakeOrAsleep) {
  for (const int threads : {1, 2, 9}) {
    const auto pool = pool_of(threads);
    expect_everyone(*pool);
    expect_everyone(*pool);
    std::this_thread::sleep_for(milliseconds(30));
    expect_everyone(*pool);
  }
}

TEST(ThreadPool, AJobIsWholeAndOverWhenRunReturns) {
  const auto pool = pool_of(4);
  std::vector<int> items(64);
  for (int job = 1; job <= 5000; ++job) {
    std::atomic<size_t> next = 0;
    run(*pool, [&](int) {
      for (size_t i = next++; i < items.size(); i = next++) ++items[i];
    });
    ASSERT_EQ(items, std::vector<int>(items.size(), job));
  }
}

#ifdef __linux__
int running_threads() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string line;
    std::getline(std::ifstream(task.path() / "stat"), line);
    count += line.find(") R ") != std::string::npos ? 1 : 0;
  }
  return count;
}

TEST(ThreadPool, IdleWorkersSleep) {
  const auto pool = pool_of(3);
  expect_everyone(*pool);
  for (int wait = 0; wait < 6000 && running_threads() > 1; ++wait) {
    std::this_thread::sleep_for(milliseconds(10));
  }
  EXPECT_LE(running_threads(), 1);
}

TEST(ThreadCount, FollowsTheAffinityMask) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(default_thread_count(), 1);
  }).join();
}
#endif

TEST(ThreadPool, WorksAndEndsInAForkedChild) {
  for (const int pause : {0, 30}) {
    auto pool = pool_of(3);
    expect_everyone(*pool);
    std::this_thread::sleep_for(milliseconds(pause));
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      int calls = 0;
      for (int job = 0; job < 3; ++job) run(*pool, [&](int) { ++calls; });
      pool.reset();
      _exit(calls == 3 ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    expect_everyone(*pool);
  }
}

// The limit on a made-up machine that has these files.
std::optional<int> limit_with(const std::vector<std::pair<std::string, std::string>>& files) {
  const std::string root = testing::TempDir() + "cgroups" + std::to_string(getpid());
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  }
  const std::optional<int> limit = os::cgroup_core_limit(root.c_str());
  std::filesystem::remove_all(root);
  return limit;
}

TEST(ThreadCount, TakesTheTightestQuotaOfCgroupVersion2) {
  EXPECT_EQ(limit_with({{"/proc/self/cgroup", "0::/a/b/c\n"},
                        {"/sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"},
                        {"/sys/fs/cgroup/a/b/cpu.max", "250000 100000\n"},
                        {"/sys/fs/cgroup/a/cpu.max", "800000 100000\n"}}),
            3);
}

TEST(ThreadCount, FindsAContainersQuotaOfCgroupVersion1) {
  EXPECT_EQ(limit_with({{"/proc/self/cgroup", "3:cpuset:/x\n2:cpu,cpuacct:/docker/abc\n"},
                        {"/sys/fs/cgroup/cpu/x/cpu.cfs_quota_us", "100000\n"},
                        {"/sys/fs/cgroup/cpu/x/cpu.cfs_period_us", "100000\n"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            2);
}

TEST(ThreadCount, HasNoLimitWithoutAQuota) {
  EXPECT_EQ(limit_with({}), std::nullopt);
  EXPECT_EQ(limit_with({{"/proc/self/cgroup", "nonsense\n1:cpu:/"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace rushlight
