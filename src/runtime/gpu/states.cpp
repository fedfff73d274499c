// The states that are on the device: their first values, their growth, and copies of them.
#include "format/random_state.h"
#include "format/state_layout.h"
#include "runtime/gpu/executor.h"
#include "runtime/gpu/host_memory.h"

namespace rushlight::gpu {
namespace {

// What these bytes of a state take on the device, where its elements are padded.
int64_t padded_bytes(const schema::DeviceMemory& memory, int64_t bytes) {
  const auto dtype = static_cast<DType>(memory.dtype());
  return std::min(bytes, INT64_MAX / 4) * (padded_size_of(dtype) / size_of(dtype));
}

}  // namespace

Status Executor::allocate_state(uint32_t memory) {
  const schema::DeviceMemory& place = *device_.memories()->Get(memory);
  const schema::State& state = *root_.states()->Get(place.block());
  DeviceState& held = states_[place.block()];
  held.memory = memory;
  // No command copies from one texture to another, so a texture is whole from the start.
  if (state.rows() == 0 || static_cast<Storage>(place.storage()) != Storage::kBuffer)
    held.rows = StateLayout(state).max_rows;
  return reserve(memory, padded_bytes(place, StateLayout(state).bytes(held.rows)));
}

Status Executor::load_states() {
  const auto memories = span_of(device_.memories());
  for (uint32_t i = 0; i < memories.size(); ++i) {
    if (memories[i].space() != schema::Space::State) continue;
    const schema::State& state = *root_.states()->Get(memories[i].block());
    if (doubts_growth_ && state.rows() != 0) memories_[i].release();
    RUSHLIGHT_TRY(allocate_state(i));
    const int initial = state.initial_segment();
    if (is_random_counter(&state)) {
      RUSHLIGHT_TRY(state_uploader_.write(*memories_[i].get(),
                                          std::as_bytes(std::span(&random_counter_, 1))));
    } else if (initial < 0) {
      state_uploader_.clear(*memories_[i].get());
    } else {
      RUSHLIGHT_TRY(state_uploader_.write(*memories_[i].get(), program_.segment(initial),
                                          static_cast<DType>(memories[i].dtype())));
    }
  }
  RUSHLIGHT_TRY(state_uploader_.finish());
  has_initial_state_ = true;
  doubts_growth_ = false;
  return {};
}

void Executor::reset(uint64_t random_counter) {
  if (std::exchange(random_counter_, random_counter) != random_counter) has_initial_state_ = false;
  if (!has_initial_state_) failed_reset_ = unless_out_of_memory([&] { return load_states(); });
}

Status Executor::finish_reset() {
  if (!failed_reset_.ok()) reset(random_counter_);
  return failed_reset_;
}

Status Executor::on_state(uint32_t state, const auto& work) {
  const std::optional<uint32_t> memory = states_[state].memory;
  if (!memory) return {};  // No step reads it.
  RUSHLIGHT_TRY(finish_reset());
  return unless_out_of_memory(
      [&] { return work(*device_.memories()->Get(*memory), memories_[*memory]); });
}

Status Executor::grow_state(uint32_t state, int64_t& rows) {
  int64_t& held = states_[state].rows;
  rows = std::max(rows, held);
  if (rows == held) return {};
  return on_state(state, [&](const schema::DeviceMemory& place, GrowableMemory& memory) -> Status {
    const StateLayout layout(*root_.states()->Get(state));
    const int64_t row_bytes = padded_bytes(place, layout.row_bytes);
    GrowableMemory larger(Usage::kDevice);
    RUSHLIGHT_TRY(
        larger.reserve(*driver_, padded_bytes(place, layout.bytes(rows)), counters_.allocations));
    // An uploader of its own leaves no command behind if this fails.
    Uploader copier(*driver_);
    copier.clear(*larger.get());
    for (int64_t run = 0; run < layout.runs && held > 0; ++run) {
      copier.copy({memory.get(), run * held * row_bytes, held * row_bytes},
                  {larger.get(), run * rows * row_bytes, held * row_bytes});
    }
    RUSHLIGHT_TRY(copier.finish());
    memory = std::move(larger);
    held = rows;
    return {};
  });
}

Status Executor::read_state(uint32_t state, std::span<std::byte> to) {
  if (is_asynchronous())
    return Status(ErrorCode::kUnsupported,
                  "a browser's GPU cannot be waited for, to save its state");
  std::ranges::fill(to, std::byte{0});
  return on_state(state, [&](const schema::DeviceMemory& place, GrowableMemory& memory) -> Status {
    if (to.empty()) return {};
    const int64_t bytes =
        copied_bytes(memory.get()->storage(), padded_bytes(place, std::ssize(to)));
    RUSHLIGHT_TRY(downloads_.reserve(*driver_, bytes, counters_.allocations));
    Uploader copier(*driver_);
    copier.copy({memory.get(), 0, bytes}, {downloads_.get(), 0, bytes});
    RUSHLIGHT_TRY(copier.finish());
    const auto dtype = static_cast<DType>(place.dtype());
    unpad_elements(downloads_.get()->mapped(),
                   TensorView::dense(to.data(), dtype, {std::ssize(to) / size_of(dtype)}));
    return {};
  });
}

Status Executor::write_state(uint32_t state, std::span<const std::byte> from) {
  return on_state(state, [&](const schema::DeviceMemory& place, GrowableMemory& memory) {
    has_initial_state_ = false;
    RUSHLIGHT_TRY(state_uploader_.write(*memory.get(), from, static_cast<DType>(place.dtype())));
    return state_uploader_.finish();
  });
}

}  // namespace rushlight::gpu
