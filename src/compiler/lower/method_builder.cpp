#include "compiler/lower/method_builder.h"

#include "format/panels.h"
#include "format/random_state.h"

namespace rushlight {

Placement MethodBuilder::in_new_buffer(Buffer buffer, DType dtype, Strided where, Side side) {
  buffer.is_on_device = side == Side::kDevice;
  buffer.dtype = dtype;
  method_.buffers.push_back(std::move(buffer));
  return {.buffer = static_cast<int>(method_.buffers.size()) - 1,
          .dtype = dtype,
          .where = std::move(where)};
}

Placement MethodBuilder::external(Buffer::Space space, int block, const Type& type, Side side) {
  return in_new_buffer({space, block}, type.dtype, Strided::dense(type.shape), side);
}

Placement MethodBuilder::seed_counter(Side side) {
  if (states_.empty() || states_.back().name != kRandomCounter) {
    states_.push_back(
        {std::string(kRandomCounter), scalar_constant(DType::kI64, Scalar::of_integer(0))});
  }
  return external(Buffer::Space::kState, static_cast<int>(states_.size()) - 1, {DType::kI64, {}},
                  side);
}

void MethodBuilder::grow_states(int stage) {
  for (const Growth& growth : method_.signature.growths) {
    if (growth.reach.stage() == stage) add(growth);
  }
}

Placement MethodBuilder::allocate(const Type& type, const Dims& order, Side side) {
  const int64_t size =
      side == Side::kDevice ? gpu::padded_size_of(type.dtype) : size_of(type.dtype);
  // Memory is reserved ahead of some checks, so a size may be negative until they fail.
  const SymInt bytes = max(product(type.shape), 0) * size;
  return in_new_buffer({.bytes = bytes}, type.dtype, Strided::dense(type.shape, order), side);
}

Placement MethodBuilder::stored(const ConstantPtr& value, Side side, int unit_dim) {
  const Shape shape(value->shape().begin(), value->shape().end());
  ConstantPtr kept = without_broadcast(value);
  // A line such as a bias of zeros is spelled out. Anything larger is broadcast at run time if it
  // has to be.
  const bool is_one_line = shape.size() == 1 || (shape.size() == 2 && uniform_value(*value));
  if (is_one_line && unit_dim == std::ssize(shape) - 1)
    kept = shape.size() == 1 ? value : stored_constant(value->read_rows(0, 1));
  Strided where = Strided::dense({kept->shape().begin(), kept->shape().end()});
  for (int dim = 0; dim < where.rank(); ++dim) {
    if (where.sizes[dim] != shape[dim]) where.strides[dim] = 0;
  }
  where.sizes = shape;
  const int block = weights_.add(kept, Layout::kStrided);
  return in_new_buffer({Buffer::Space::kSegment, block}, value->dtype(), std::move(where), side);
}

Placement MethodBuilder::packed(const ConstantPtr& value, Layout layout, Side side) {
  const int block = weights_.add(value, layout);
  Placement result =
      in_new_buffer({Buffer::Space::kSegment, block}, value->dtype(),
                    layout_of(panel_view(nullptr, value->dtype(), value->shape(), layout)), side);
  result.layout = layout;
  return result;
}

Layout MethodBuilder::packing_of(const Constant& value) const {
  for (const Layout layout : {Layout::kPanels, Layout::kDotPanels}) {
    if (value.shape().size() == 2 && weights_.find(value, layout)) return layout;
  }
  return Layout::kStrided;
}

void MethodBuilder::add(Statement statement) {
  const auto* transfer = std::get_if<Transfer>(&statement);
  // All of a partition's uploads are read before any of its downloads is written.
  const bool waits =
      transfer != nullptr && transfer->is_upload && awaited_.contains(transfer->host.buffer);
  if (waits || !is_device_work(statement)) submit();
  if (transfer != nullptr && !transfer->is_upload) awaited_.insert(transfer->host.buffer);
  method_.statements.push_back(std::move(statement));
}

void MethodBuilder::submit() {
  if (method_.statements.empty() || !is_device_work(method_.statements.back())) return;
  method_.statements.emplace_back(Submit{});
  awaited_ = {};
}

void MethodBuilder::call(const KernelSelector& kernels, std::string_view kernel,
                         std::vector<Placement> inputs, std::vector<Placement> outputs,
                         KernelArguments arguments) {
  Step step = {kernels.name,         kernel, std::move(inputs), std::move(outputs),
               std::move(arguments), source_};
  if (kernels.is_device()) {
    step.dispatch = std::make_shared<Dispatch>();
  } else if (sides_.kernels_on(Side::kDevice).is_device()) {
    step.reason = reason_.empty() ? "it copies a tensor that is on the CPU" : reason_;
  }
  add(std::move(step));
}

void MethodBuilder::transfer(const Placement& from, const Placement& to) {
  const bool is_upload = side_of(to) == Side::kDevice;
  const Dims order = to.where.order();
  Transfer statement = {is_upload ? from : to, is_upload ? to : from, is_upload};
  statement.host.where = statement.host.where.permute(order);
  const bool is_one_run = statement.device.where.is_same_as(Strided::dense(to.where.sizes, order));
  // A weight's elements are not padded.
  if (!is_upload && (!is_one_run || space_of(from) == Buffer::Space::kSegment))
    statement.device = copy_in_order(from, order);
  add(std::move(statement));
}

void MethodBuilder::copy(const Placement& from, const Placement& to) {
  if (side_of(from) != side_of(to)) return transfer(from, to);
  if (!from.is_same_as(to)) call(sides_.kernels_on(side_of(to)), "copy", {from}, {to}, {});
}

Placement MethodBuilder::copy_in_order(const Placement& from, const Dims& order) {
  Placement to = allocate({from.dtype, from.where.sizes}, order, side_of(from));
  copy(from, to);
  return to;
}

void MethodBuilder::copy_all(std::vector<Placement> sources,
                             const std::vector<Placement>& targets) {
  std::unordered_set<int> overwritten;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!sources[i].is_same_as(targets[i])) overwritten.insert(targets[i].buffer);
  }
  for (Placement& source : sources) {
    if (overwritten.contains(source.buffer)) source = copy_in_order(source, source.where.order());
  }
  for (size_t i = 0; i < targets.size(); ++i) copy(sources[i], targets[i]);
}

}  // namespace rushlight
