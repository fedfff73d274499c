// Runs a program's partitions on any driver.
#pragma once

#include <map>

#include "runtime/accelerator.h"
#include "runtime/gpu/memories.h"
#include "runtime/gpu/settings.h"

namespace rushlight::gpu {

/// The device's half of one session. Everything that does not depend on a call's sizes is made at
/// the start. After that, memory is allocated only to grow, and a partition is recorded again only
/// if its commands differ from those of its last run.
class Executor final : public Accelerator {
 public:
  /// The program must outlive the executor.
  static Result<std::unique_ptr<Executor>> create(const Program& program,
                                                  std::unique_ptr<Driver> driver,
                                                  const Settings& settings = {});
  Executor(const Program& program, std::unique_ptr<Driver> driver, const Settings& settings);

  Status reserve(uint32_t memory, int64_t bytes) override;
  Status launch(uint32_t index, const Caller& caller) override;
  bool is_asynchronous() const override { return driver_->is_asynchronous(); }
  Status collect(const Caller& caller) override;
  void reset(uint64_t random_counter) override;
  Status grow_state(uint32_t state, int64_t& rows) override;
  Status read_state(uint32_t state, std::span<std::byte> to) override;
  Status write_state(uint32_t state, std::span<const std::byte> from) override;
  /// For an asynchronous driver, which learns only later that an allocation or a reset has failed.
  void recover();

  const DeviceInfo& info() const { return driver_->info(); }
  const DeviceCounters& counters() const { return counters_; }

 private:
  struct Variant {
    uint32_t shader = 0;
    Tile tile;
    const Pipeline* pipeline = nullptr;
  };

  /// A product whose row count varies, as a language model's does, has both.
  struct Variants {
    Variant many_rows;
    Variant few_rows;
  };

  struct Partition {
    std::vector<Variants> dispatches;
    std::unique_ptr<Recording> recording;
    CommandList recorded;
    /// The count when it was recorded: a new memory may reuse an address.
    int64_t allocations = -1;
  };

  struct DeviceState {
    std::optional<uint32_t> memory;
    int64_t rows = 0;
  };

  struct Download {
    uint32_t tensor;
    int64_t offset;
  };

  /// What is built to launch a partition. Its lists keep their capacity.
  struct Submission {
    uint32_t partition = 0;
    CommandList list;
    std::vector<Download> downloads;
    int64_t upload_bytes = 0;
    int64_t download_bytes = 0;
    int64_t parameter_bytes = 0;
  };

  // executor.cpp
  Status load_memories();
  Status compile_pipelines();
  Status prepare(const schema::Dispatch& dispatch, uint32_t shader, const Extent<int64_t>& extent,
                 Variant& variant);

  // states.cpp
  Status allocate_state(uint32_t memory);
  Status load_states();
  Status finish_reset();
  /// Calls `work` with the state's record among the memories, and that memory.
  Status on_state(uint32_t state, const auto& work);

  // launch.cpp
  Status reserve_staging(const schema::Partition& partition, const Caller& caller);
  Status add_transfer(const schema::Command& command, const Caller& caller);
  Status add_dispatch(const schema::Dispatch& dispatch, Variants& variants, const Caller& caller);
  Status check_bindings(const schema::Dispatch& dispatch, uint32_t shader) const;
  void add_bindings(const schema::Dispatch& dispatch, uint32_t shader);
  Status build_submission(uint32_t index, const Caller& caller);
  Status submit(Partition& partition);
  Status status_of(const Fault& fault) const;
  Status with_source(Status status, uint32_t step, const Caller& caller) const;

  const Program& program_;
  const schema::Program& root_;
  const schema::Device& device_;
  std::unique_ptr<Driver> driver_;  // Before all that it makes.
  DeviceClass tiles_;
  DeviceCounters counters_;
  std::vector<GrowableMemory> memories_;
  std::vector<DeviceState> states_;
  GrowableMemory fault_{Usage::kDevice};
  GrowableMemory dummy_{Usage::kDevice};  // Bound for unreached pages.
  GrowableMemory uploads_{Usage::kUpload};
  GrowableMemory downloads_{Usage::kDownload};
  GrowableMemory parameters_{Usage::kParameters};
  std::map<std::pair<uint32_t, Tile>, std::unique_ptr<Pipeline>> pipelines_;
  std::vector<Partition> partitions_;
  Uploader state_uploader_;
  Submission pending_;
  uint64_t random_counter_ = 0;
  bool has_initial_state_ = false;
  bool doubts_growth_ = false;  // A state may have grown into a memory whose allocation failed.
  bool has_fault_ = false;      // The next launch clears it.
  Status failed_reset_;         // `reset` cannot report it, so the next launch tries again.
};

}  // namespace rushlight::gpu
