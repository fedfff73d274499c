// One run of a partition: its commands at this call's sizes, one submission, and the results.
#include <cstring>

#include "base/arithmetic.h"
#include "runtime/gpu/executor.h"
#include "runtime/gpu/host_memory.h"
#include "runtime/gpu/tiling.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::gpu {
namespace {

using schema::Action;

Status outside_memory() {
  return Status(ErrorCode::kInvalidFile, "a tensor lies outside its memory at these sizes");
}

Status too_large(int64_t value) {
  return Status(ErrorCode::kUnsupported, "expected sizes that fit 32 bits on the GPU, found ",
                value, "; compile with --backend cpu");
}

int64_t parameter_bytes(const schema::Dispatch& dispatch) {
  const size_t words = dispatch.parameters()->size() + 2 * dispatch.uniforms()->size();
  return round_up(static_cast<int64_t>(sizeof(ParameterHeader) + 4 * words), kOffsetAlignment);
}

int64_t transfer_bytes(const TensorView& tensor, const Memory& memory) {
  return copied_bytes(memory.storage(), tensor.element_count() * padded_size_of(tensor.dtype));
}

// Of each page.
int64_t bound_bytes(const Memory& memory, const schema::Binding& binding, const Limits& limits) {
  if (memory.storage() != Storage::kBuffer) return memory.bytes();
  return binding.pages() == 1 ? limits.binding_bytes / 16 * 16 : page_bytes(limits);
}

// All that follows the header.
Status write_parameters(const schema::Dispatch& dispatch, std::span<const int64_t> registers,
                        std::byte* to) {
  const auto append = [&](auto value) {
    std::memcpy(to, &value, sizeof(value));
    to += sizeof(value);
  };
  std::array<int64_t, kMaxIntegers> sizes;
  std::ranges::transform(span_of(dispatch.sizes()), sizes.begin(),
                         [&](uint32_t source) { return registers[source]; });
  for (const schema::Uniform* uniform : *dispatch.uniforms()) {
    const ExpressionView terms = terms_of(uniform->terms());
    const std::optional<Scalar> value = reference::evaluate(terms, {}, sizes);
    if (!value) return reference::division_by_zero();
    uint64_t bits = 0;
    store(TensorView::dense(&bits, terms.back().dtype, {}), 0, *value);
    append(bits);
  }
  for (const uint32_t source : span_of(dispatch.parameters())) {
    if (!std::in_range<int32_t>(registers[source])) return too_large(registers[source]);
    append(static_cast<int32_t>(registers[source]));
  }
  return {};
}

}  // namespace

Status Executor::reserve_staging(const schema::Partition& partition, const Caller& caller) {
  int64_t uploads = 0;
  int64_t downloads = kOffsetAlignment;  // The fault comes first.
  int64_t parameters = 0;
  for (const schema::Command& command : span_of(partition.commands())) {
    if (command.action() == Action::Dispatch) {
      const schema::Dispatch& dispatch = *partition.dispatches()->Get(command.a());
      const int64_t rounds = caller.registers()[dispatch.rounds()];
      if (rounds < 0 || rounds > INT32_MAX) return too_large(rounds);
      parameters += rounds * parameter_bytes(dispatch);
      if (parameters > INT32_MAX) return too_large(parameters);
      continue;
    }
    TensorView tensor;
    const Memory* memory = memories_[command.b()].get();
    if (!caller.resolve(command.a(), tensor) || memory == nullptr ||
        tensor.element_count() > memory->bytes() / padded_size_of(tensor.dtype)) {
      return outside_memory();
    }
    (command.action() == Action::Upload ? uploads : downloads) +=
        round_up(transfer_bytes(tensor, *memory), kOffsetAlignment);
  }
  RUSHLIGHT_TRY(uploads_.reserve(*driver_, uploads, counters_.allocations));
  RUSHLIGHT_TRY(downloads_.reserve(*driver_, downloads, counters_.allocations));
  return parameters_.reserve(*driver_, parameters, counters_.allocations);
}

Status Executor::add_transfer(const schema::Command& command, const Caller& caller) {
  TensorView tensor;
  if (!caller.resolve(command.a(), tensor)) return outside_memory();
  const Memory* memory = memories_[command.b()].get();
  const int64_t bytes = transfer_bytes(tensor, *memory);
  if (bytes == 0) return {};
  const Region on_device = {memory, 0, bytes};
  if (command.action() == Action::Upload) {
    RUSHLIGHT_TRY(caller.verify(command.a()));
    pad_elements(tensor, uploads_.get()->mapped() + pending_.upload_bytes);
    pending_.list.add_copy({uploads_.get(), pending_.upload_bytes, bytes}, on_device);
    pending_.upload_bytes += round_up(bytes, kOffsetAlignment);
    counters_.uploaded_bytes += bytes;
  } else {
    pending_.downloads.push_back({command.a(), pending_.download_bytes});
    pending_.list.add_copy(on_device, {downloads_.get(), pending_.download_bytes, bytes});
    pending_.download_bytes += round_up(bytes, kOffsetAlignment);
    counters_.downloaded_bytes += bytes;
  }
  return {};
}

Status Executor::check_bindings(const schema::Dispatch& dispatch, uint32_t shader) const {
  const auto bindings = span_of(device_.shaders()->Get(shader)->bindings());
  for (uint32_t i = 0; i < bindings.size(); ++i) {
    const GrowableMemory& allocation = memories_[dispatch.memories()->Get(i)];
    if (allocation.get() == nullptr) return outside_memory();
    const int64_t reach =
        bindings[i].pages() * bound_bytes(*allocation.get(), bindings[i], driver_->limits());
    if (allocation.used_bytes() > reach) {
      return Status(ErrorCode::kUnsupported, "a tensor has grown to ", allocation.used_bytes(),
                    " bytes, and ", info().name, " can bind ", reach,
                    " of them; export the model with an example input of this size");
    }
  }
  return {};
}

void Executor::add_bindings(const schema::Dispatch& dispatch, uint32_t shader) {
  const auto bindings = span_of(device_.shaders()->Get(shader)->bindings());
  int64_t dummy_bytes = 0;
  for (uint32_t i = 0; i < bindings.size(); ++i) {
    const Memory* memory = memories_[dispatch.memories()->Get(i)].get();
    const int64_t size = bound_bytes(*memory, bindings[i], driver_->limits());
    for (int64_t page = 0; page < bindings[i].pages(); ++page) {
      // A page that this call does not reach must still be bound, and if written, to its own bytes.
      const bool is_reached = page * size < memory->bytes();
      const int64_t offset = is_reached ? page * size : 0;
      Region region = {memory, offset, std::min(size, memory->bytes() - offset)};
      if (!is_reached && bindings[i].is_written()) {
        region = {dummy_.get(), dummy_bytes, kOffsetAlignment};
        dummy_bytes += kOffsetAlignment;
      }
      pending_.list.regions.push_back(region);
    }
  }
}

Status Executor::add_dispatch(const schema::Dispatch& dispatch, Variants& variants,
                              const Caller& caller) {
  const std::span<const int64_t> registers = caller.registers();
  const auto sources = span_of(dispatch.extent());
  for (const uint32_t source : sources) {
    if (registers[source] < 0 || registers[source] > INT32_MAX) return too_large(registers[source]);
  }
  const Extent<int64_t> extent = {registers[sources[0]], registers[sources[1]],
                                  registers[sources[2]], registers[sources[3]]};
  const Limits& limits = driver_->limits();
  const bool has_few_rows = !dispatch.has_fixed_rows() && extent.rows <= kFewRows;
  Variant& variant = has_few_rows ? variants.few_rows : variants.many_rows;
  // Only sizes beyond one of the limits in docs/gpu.md make a call compile anything.
  uint32_t shader = dispatch.shader();
  if (!check_bindings(dispatch, shader).ok())
    RUSHLIGHT_TRY(check_bindings(dispatch, shader = dispatch.paged_shader()));
  if (shader != variant.shader || !fits(variant.tile, extent.depth, limits))
    RUSHLIGHT_TRY(prepare(dispatch, shader, extent, variant));

  const int64_t groups =
      group_count(static_cast<Geometry>(dispatch.geometry()), extent, variant.tile);
  if (groups == 0) return {};
  if (groups > INT32_MAX) return too_large(groups);
  const int64_t groups_y = ceil_div(groups, limits.groups);
  for (int64_t round = 0; round < registers[dispatch.rounds()]; ++round) {
    const Region parameters = {parameters_.get(), pending_.parameter_bytes,
                               parameter_bytes(dispatch)};
    pending_.parameter_bytes += parameters.bytes;
    const ParameterHeader header = {dispatch.step(), static_cast<uint32_t>(round),
                                    static_cast<uint32_t>(groups)};
    std::byte* block = parameters.memory->mapped() + parameters.offset;
    std::memcpy(block, &header, sizeof(header));
    RUSHLIGHT_TRY(write_parameters(dispatch, registers, block + sizeof(header)));

    pending_.list.add(Command::Kind::kDispatch, {parameters, {fault_.get(), 0, sizeof(Fault)}});
    add_bindings(dispatch, shader);
    Command& command = pending_.list.commands.back();
    command.pipeline = variant.pipeline;
    command.groups_x = static_cast<uint32_t>(ceil_div(groups, groups_y));
    command.groups_y = static_cast<uint32_t>(groups_y);
    command.step = dispatch.step();
    ++counters_.dispatches;
  }
  return {};
}

Status Executor::submit(Partition& partition) {
  if (partition.allocations != counters_.allocations || partition.recorded != pending_.list) {
    partition.allocations = -1;
    RUSHLIGHT_TRY(partition.recording->record(pending_.list));
    partition.recorded = pending_.list;
    partition.allocations = counters_.allocations;
    ++counters_.recordings;
  }
  has_initial_state_ = false;
  ++counters_.submissions;
  return partition.recording->run();
}

Status Executor::status_of(const Fault& fault) const {
  if (fault.kind == Fault::kIndex) return index_error(fault.index, fault.dim, fault.size);
  if (fault.kind == Fault::kDivisionByZero) return reference::division_by_zero();
  return Status(ErrorCode::kUnsupported, info().name, " ends a shader's loops after ",
                driver_->limits().loop_iterations,
                " iterations, and this step needs more; use another device or --backend cpu");
}

Status Executor::with_source(Status status, uint32_t step, const Caller& caller) const {
  const uint32_t method = device_.partitions()->Get(pending_.partition)->method();
  const auto& steps = *root_.methods()->Get(method)->steps();
  if (step < steps.size()) caller.append_source(status, steps[step]->source());
  return status;
}

Status Executor::build_submission(uint32_t index, const Caller& caller) {
  const schema::Partition& source = *device_.partitions()->Get(index);
  Partition& partition = partitions_[index];
  RUSHLIGHT_TRY(reserve_staging(source, caller));

  pending_.partition = index;
  pending_.list.clear();
  pending_.list.is_timed = caller.observer() != nullptr;
  pending_.downloads.clear();
  pending_.upload_bytes = pending_.parameter_bytes = 0;
  pending_.download_bytes = kOffsetAlignment;
  if (has_fault_) pending_.list.add_clear(*fault_.get());
  for (const schema::Command& command : span_of(source.commands())) {
    if (command.action() != Action::Dispatch) {
      RUSHLIGHT_TRY(add_transfer(command, caller));
      continue;
    }
    const schema::Dispatch& dispatch = *source.dispatches()->Get(command.a());
    if (Status added = add_dispatch(dispatch, partition.dispatches[command.a()], caller);
        !added.ok()) {
      return with_source(added, dispatch.step(), caller);
    }
  }
  pending_.list.add_copy({fault_.get(), 0, sizeof(Fault)}, {downloads_.get(), 0, sizeof(Fault)});
  return {};
}

Status Executor::launch(uint32_t index, const Caller& caller) {
  RUSHLIGHT_TRY(finish_reset());
  return unless_out_of_memory([&] {
    RUSHLIGHT_TRY(build_submission(index, caller));
    return submit(partitions_[index]);
  });
}

Status Executor::collect(const Caller& caller) {
  const Partition& partition = partitions_[pending_.partition];
  const std::byte* results = downloads_.get()->mapped();
  Fault fault;
  std::memcpy(&fault, results, sizeof(fault));
  has_fault_ = fault.kind != Fault::kNone;
  if (has_fault_) return with_source(status_of(fault), fault.step, caller);
  for (const auto& [tensor, offset] : pending_.downloads) {
    TensorView view;
    if (caller.resolve(tensor, view)) unpad_elements(results + offset, view);
  }
  for (size_t i = 0; pending_.list.is_timed && i < pending_.list.commands.size(); ++i) {
    const Command& command = pending_.list.commands[i];
    if (command.kind != Command::Kind::kDispatch) continue;
    caller.observer()->after_device_step(static_cast<int>(command.step),
                                         partition.recording->seconds(i));
  }
  return {};
}

}  // namespace rushlight::gpu
