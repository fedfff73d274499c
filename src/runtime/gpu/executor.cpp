// What an executor makes at the start: weights and pipelines.
#include "runtime/gpu/executor.h"

#include "base/checksum.h"
#include "runtime/gpu/host_memory.h"
#include "runtime/gpu/tiling.h"
#include "runtime/gpu/validate.h"

namespace rushlight {

std::string_view name_of(DeviceClass kind) {
  if (kind == DeviceClass::kDiscrete) return "discrete";
  return kind == DeviceClass::kIntegrated ? "integrated" : "software";
}

namespace gpu {

Executor::Executor(const Program& program, std::unique_ptr<Driver> driver, const Settings& settings)
    : program_(program),
      root_(*program.root_),
      device_(*root_.device()),
      driver_(std::move(driver)),
      tiles_(settings.tiles.value_or(info().kind)),
      state_uploader_(*driver_) {}

Result<std::unique_ptr<Executor>> Executor::create(const Program& program,
                                                   std::unique_ptr<Driver> driver,
                                                   const Settings& settings) {
  RUSHLIGHT_TRY(validate(*program.root_));
  return unless_out_of_memory([&]() -> Result<std::unique_ptr<Executor>> {
    auto executor = std::make_unique<Executor>(program, std::move(driver), settings);
    RUSHLIGHT_TRY(executor->load_memories());
    RUSHLIGHT_TRY(executor->load_states());
    RUSHLIGHT_TRY(executor->compile_pipelines());
    return executor;
  });
}

Status Executor::reserve(uint32_t memory, int64_t bytes) {
  return unless_out_of_memory(
      [&] { return memories_[memory].reserve(*driver_, bytes, counters_.allocations); });
}

void Executor::recover() {
  has_initial_state_ = false;
  doubts_growth_ = true;
  for (GrowableMemory* staging : {&uploads_, &downloads_, &parameters_}) staging->release();
  for (uint32_t i = 0; i < memories_.size(); ++i) {
    if (device_.memories()->Get(i)->space() == schema::Space::Arena) memories_[i].release();
  }
}

Status Executor::load_memories() {
  Uploader uploader(*driver_);
  SerialExecutor thread;
  states_.resize(root_.states()->size());
  RUSHLIGHT_TRY(fault_.reserve(*driver_, sizeof(Fault), counters_.allocations));
  uploader.clear(*fault_.get());
  for (const schema::DeviceMemory& memory : span_of(device_.memories())) {
    const auto index = static_cast<uint32_t>(memories_.size());
    memories_.emplace_back(Usage::kDevice, static_cast<Storage>(memory.storage()));
    if (memory.space() == schema::Space::Weight) {
      RUSHLIGHT_TRY(program_.verify_segment(memory.block(), thread));
      const std::span weight = program_.segment(memory.block());
      RUSHLIGHT_TRY(reserve(index, std::ssize(weight)));
      RUSHLIGHT_TRY(uploader.write(*memories_[index].get(), weight));
    }
  }
  return uploader.finish();
}

Status Executor::prepare(const schema::Dispatch& dispatch, uint32_t shader,
                         const Extent<int64_t>& extent, Variant& variant) {
  const Tile tile =
      choose_tile(static_cast<Geometry>(dispatch.geometry()), extent, tiles_, driver_->limits());
  std::unique_ptr<Pipeline>& pipeline = pipelines_[{shader, tile}];
  if (pipeline == nullptr) {
    auto compiled = driver_->compile(*device_.shaders()->Get(shader), tile);
    if (!compiled.ok()) return compiled.status();
    pipeline = std::move(*compiled);
    ++counters_.pipelines;
  }
  variant = {shader, tile, pipeline.get()};
  return {};
}

Status Executor::compile_pipelines() {
  uint64_t key = 0;
  int64_t max_pages = 0;
  for (const schema::Shader* shader : *device_.shaders()) {
    key = checksum(std::as_bytes(span_of(shader->code())), key);
    int64_t pages = 0;
    for (const schema::Binding& binding : span_of(shader->bindings())) pages += binding.pages();
    max_pages = std::max(max_pages, pages);
  }
  RUSHLIGHT_TRY(dummy_.reserve(*driver_, max_pages * kOffsetAlignment, counters_.allocations));
  driver_->open_cache(key);

  for (const schema::Partition* source : *device_.partitions()) {
    auto recording = driver_->new_recording();
    if (!recording.ok()) return recording.status();
    Partition& partition = partitions_.emplace_back();
    partition.recording = std::move(*recording);
    for (const schema::Dispatch* dispatch : *source->dispatches()) {
      const auto example = span_of(dispatch->example());
      Extent<int64_t> extent = {example[0], example[1], example[2], example[3]};
      Variants& variants = partition.dispatches.emplace_back();
      if (!dispatch->has_fixed_rows()) {
        const int64_t rows = std::exchange(extent.rows, 1);
        RUSHLIGHT_TRY(prepare(*dispatch, dispatch->shader(), extent, variants.few_rows));
        // An example is often shorter than the real inputs.
        constexpr int64_t kUsualRows = 64;
        extent.rows = std::max(rows, kUsualRows);
      }
      RUSHLIGHT_TRY(prepare(*dispatch, dispatch->shader(), extent, variants.many_rows));
    }
  }
  driver_->save_cache();
  return {};
}

}  // namespace gpu
}  // namespace rushlight
