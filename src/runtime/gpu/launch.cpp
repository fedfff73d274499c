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
    pad_elements(tensor, uploads_.get()->mapped() + draft_.upload_bytes);
    draft_.list.add(Command::Kind::kCopy,
                    {{uploads_.get(), draft_.upload_bytes, bytes}, on_device});
    draft_.upload_bytes += round_up(bytes, kOffsetAlignment);
    counters_.uploaded_bytes += bytes;
  } else {
    draft_.downloads.push_back({command.a(), draft_.download_bytes});
    draft_.list.add(Command::Kind::kCopy,
                    {on_device, {downloads_.get(), draft_.download_bytes, bytes}});
    draft_.download_bytes += round_up(bytes, kOffsetAlignment);
    counters_.downloaded_bytes += bytes;
  }
  draft_.steps.push_back(-1);
  return {};
}

Status Executor::check_bindings(const schema::Dispatch& dispatch, uint32_t shader) const {
  const auto bindings = span_of(device_.shaders()->Get(shader)->bindings());
  for (uint32_t i = 0; i < bindings.size(); ++i) {
    const Slot& slot = memories_[dispatch.memories()->Get(i)];
    if (slot.get() == nullptr) return outside_memory();
    const int64_t reach =
        bindings[i].pages() * bound_bytes(*slot.get(), bindings[i], driver_->limits());
    if (slot.used_bytes() > reach) {
      return Status(ErrorCode::kUnsupported, "a tensor has grown to ", slot.used_bytes(),
                    " bytes, and ", info().name, " can bind ", reach,
                    " of them; export the model with an example input of this size");
    }
  }
  return {};
}

void Executor::add_bindings(const schema::Dispatch& dispatch, uint32_t shader) {
  const auto bindings = span_of(device_.shaders()->Get(shader)->bindings());
  int64_t spare_bytes = 0;
  for (uint32_t i = 0; i < bindings.size(); ++i) {
    const Memory* memory = memories_[dispatch.memories()->Get(i)].get();
    const int64_t size = bound_bytes(*memory, bindings[i], driver_->limits());
    for (int64_t page = 0; page < bindings[i].pages(); ++page) {
      // A page that this call does not reach must still be bound, and if written, to its own bytes.
      const bool is_reached = page * size < memory->bytes();
      const int64_t offset = is_reached ? page * size : 0;
      Region region = {memory, offset, std::min(size, memory->bytes() - offset)};
      if (!is_reached && bindings[i].is_written()) {
        region = {spare_.get(), spare_bytes, kOffsetAlignment};
        spare_bytes += kOffsetAlignment;
      }
      draft_.list.regions.push_back(region);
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
    const Region parameters = {parameters_.get(), draft_.parameter_bytes,
                               parameter_bytes(dispatch)};
    draft_.parameter_bytes += parameters.bytes;
    const ParameterHeader header = {dispatch.step(), static_cast<uint32_t>(round),
                                    static_cast<uint32_t>(groups)};
    std::byte* block = parameters.memory->mapped() + parameters.offset;
    std::memcpy(block, &header, sizeof(header));
    RUSHLIGHT_TRY(write_parameters(dispatch, registers, block + sizeof(header)));

    draft_.list.add(Command::Kind::kDispatch, {parameters, {fault_.get(), 0, sizeof(Fault)}});
    add_bindings(dispatch, shader);
    Command& command = draft_.list.commands.back();
    command.pipeline = variant.pipeline;
    command.groups_x = static_cast<uint32_t>(ceil_div(groups, groups_y));
    command.groups_y = static_cast<uint32_t>(groups_y);
    draft_.steps.push_back(static_cast<int>(dispatch.step()));
    ++counters_.dispatches;
  }
  return {};
}

Status Executor::submit(Partition& partition) {
  if (partition.allocations != counters_.allocations || partition.recorded != draft_.list) {
    partition.allocations = -1;
    RUSHLIGHT_TRY(partition.recording->record(draft_.list));
    partition.recorded = draft_.list;
    partition.allocations = counters_.allocations;
    ++counters_.recordings;
  }
  has_initial_state_ = false;
  ++counters_.submissions;
  return partition.recording->run();
}

Status Executor::explain(const Fault& fault) const {
  if (fault.kind == Fault::kIndex) return index_error(fault.index, fault.dim, fault.size);
  if (fault.kind == Fault::kDivisionByZero) return reference::division_by_zero();
  return Status(ErrorCode::kUnsupported, info().name, " ends a shader's loops after ",
                driver_->limits().loop_iterations,
                " iterations, and this step needs more; use another device or --backend cpu");
}

Status Executor::blame(Status status, uint32_t step, const Caller& caller) const {
  const uint32_t method = device_.partitions()->Get(draft_.partition)->method();
  const auto& steps = *program_.methods()->Get(method)->steps();
  if (step < steps.size()) caller.append_source(status, steps[step]->source());
  return status;
}

Status Executor::make_draft(uint32_t index, const Caller& caller) {
  const schema::Partition& source = *device_.partitions()->Get(index);
  Partition& partition = partitions_[index];
  RUSHLIGHT_TRY(reserve_staging(source, caller));

  draft_.partition = index;
  draft_.list.clear();
  draft_.list.is_timed = caller.observer() != nullptr;
  draft_.steps.clear();
  draft_.downloads.clear();
  draft_.upload_bytes = draft_.parameter_bytes = 0;
  draft_.download_bytes = kOffsetAlignment;
  if (has_fault_) {
    draft_.list.add(Command::Kind::kClear, {{fault_.get(), 0, fault_.get()->bytes()}});
    draft_.steps.push_back(-1);
  }
  for (const schema::Command& command : span_of(source.commands())) {
    if (command.action() != Action::Dispatch) {
      RUSHLIGHT_TRY(add_transfer(command, caller));
      continue;
    }
    const schema::Dispatch& dispatch = *source.dispatches()->Get(command.a());
    if (Status added = add_dispatch(dispatch, partition.dispatches[command.a()], caller);
        !added.ok()) {
      return blame(added, dispatch.step(), caller);
    }
  }
  draft_.list.add(Command::Kind::kCopy,
                  {{fault_.get(), 0, sizeof(Fault)}, {downloads_.get(), 0, sizeof(Fault)}});
  return {};
}

Status Executor::launch(uint32_t index, const Caller& caller) {
  if (!failed_reset_.ok()) reset(random_counter_);
  RUSHLIGHT_TRY(failed_reset_);
  return unless_out_of_memory([&] {
    RUSHLIGHT_TRY(make_draft(index, caller));
    return submit(partitions_[index]);
  });
}

Status Executor::collect(const Caller& caller) {
  const Partition& partition = partitions_[draft_.partition];
  const std::byte* results = downloads_.get()->mapped();
  Fault fault;
  std::memcpy(&fault, results, sizeof(fault));
  has_fault_ = fault.kind != Fault::kNone;
  if (has_fault_) return blame(explain(fault), fault.step, caller);
  for (const auto& [tensor, offset] : draft_.downloads) {
    TensorView view;
    if (caller.resolve(tensor, view)) unpad_elements(results + offset, view);
  }
  for (size_t i = 0; draft_.list.is_timed && i < draft_.steps.size(); ++i) {
    if (draft_.steps[i] < 0) continue;
    caller.observer()->after_device_step(draft_.steps[i], partition.recording->seconds(i));
  }
  return {};
}

}  // namespace rushlight::gpu
