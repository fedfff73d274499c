// Presents an app's custom ops, and the drivers of its partitions, as kernel libraries.
#include "format/external.h"

#include <algorithm>

#include "base/checksum.h"
#include "runtime/kernel.h"
#include "rushlight/custom.h"
#include "rushlight/npu.h"

namespace rushlight {
namespace {

std::span<std::byte> contents_of(const TensorView& vector) {
  return {vector.as<std::byte>(), static_cast<size_t>(vector.element_count())};
}

// Nothing else checks these calls before they reach the app.
Status check_operands(const Call& call, size_t byte_inputs, size_t byte_outputs) {
  const auto are_dense = [](std::span<const TensorView> views) {
    return std::ranges::all_of(views, [](const TensorView& view) {
      return view.layout == Layout::kStrided && view.is_dense();
    });
  };
  if (call.inputs.size() >= byte_inputs && call.outputs.size() >= byte_outputs &&
      are_dense(call.inputs) && are_dense(call.outputs)) {
    return {};
  }
  return Status(ErrorCode::kInvalidFile, "the file is damaged: a call of '", call.kernel->name,
                "' has the wrong operands");
}

uint64_t digest_of(std::span<const TensorView> views) {
  uint64_t digest = 0;
  for (const TensorView& view : views) {
    const auto size = static_cast<size_t>(view.element_count() * size_of(view.dtype));
    digest = checksum({view.as<std::byte>(), size}, digest);
  }
  return digest;
}

// A .pt2 does not say that an op writes to an argument, so the program assumes that none does.
Status run_custom_op(const Call& call) {
  RUSHLIGHT_TRY(check_operands(call, 1, 0));
  const auto& op = *static_cast<const CustomOp*>(call.kernel->context);
  const auto text = contents_of(call.inputs.back());
  const uint64_t before = op.checks_inputs ? digest_of(call.inputs) : 0;
  const Status status =
      op.run(op.context, {call.inputs.first(call.inputs.size() - 1),
                          call.outputs,
                          call.integers,
                          call.reals,
                          {reinterpret_cast<const char*>(text.data()), text.size()}});
  if (status.ok() && op.checks_inputs && digest_of(call.inputs) != before) {
    return Status(ErrorCode::kCheckFailed, call.kernel->name,
                  ": its kernel wrote to an argument; expected one that fills only its outputs");
  }
  return status.ok() ? status : Status(status.code(), call.kernel->name, ": ", status.message());
}

Kernel find_custom_op(const KernelLibrary& library, std::string_view name) {
  const std::span ops(static_cast<const CustomOp*>(library.context), library.count);
  const auto found = std::ranges::find(ops, name, &CustomOp::name);
  if (found == ops.end() || found->run == nullptr) return {};
  return {name, {}, run_custom_op, &*found};
}

NpuDriver& driver_at(const void* context) {
  return *static_cast<NpuDriver*>(const_cast<void*>(context));
}

Status run_partition(const Call& call) {
  RUSHLIGHT_TRY(check_operands(call, kPayloadParts, 1));
  const auto payload = call.inputs.last(kPayloadParts);
  const auto [target, format] = PartitionKernel(call.kernel->name);
  NpuJob job = {target, format};
  job.code = contents_of(payload[0]);
  job.weights = contents_of(payload[1]);
  job.kernels = contents_of(payload[2]);
  job.scratch = contents_of(call.outputs.back());
  job.inputs = call.inputs.first(call.inputs.size() - kPayloadParts);
  job.outputs = call.outputs.first(call.outputs.size() - 1);
  job.offsets = call.integers;
  return driver_at(call.kernel->context).run(job);
}

Kernel find_partition(const KernelLibrary& library, std::string_view name) {
  const auto [target, format] = PartitionKernel(name);
  if (!driver_at(library.context).accepts(target, format)) return {};
  return {name, {}, run_partition, library.context};
}

}  // namespace

KernelLibrary custom_kernels(std::span<const CustomOp> ops) {
  return {kCustomBackend, nullptr, ops.size(), find_custom_op, ops.data()};
}

KernelLibrary npu_kernels(NpuDriver& driver) {
  return {kNpuBackend, nullptr, 0, find_partition, &driver};
}

}  // namespace rushlight
