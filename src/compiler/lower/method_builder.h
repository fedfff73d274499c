// Appends buffers and statements to a lowered method. It knows nothing of graphs.
#pragma once

#include <unordered_set>

#include "compiler/lower/lowered.h"
#include "compiler/lower/weights.h"
#include "compiler/partition/sides.h"

namespace rushlight {

class MethodBuilder {
 public:
  MethodBuilder(LoweredMethod& method, const Sides& sides, WeightTable& weights,
                std::vector<State>& states)
      : method_(method), sides_(sides), weights_(weights), states_(states) {}

  const Sides& sides() const { return sides_; }
  Buffer::Space space_of(const Placement& tensor) const {
    return method_.buffers[tensor.buffer].space;
  }
  Side side_of(const Placement& tensor) const {
    return method_.buffers[tensor.buffer].is_on_device ? Side::kDevice : Side::kHost;
  }

  /// An input or a state, which is row-major.
  Placement external(Buffer::Space space, int block, const Type& type, Side side);
  /// The state that counts the seeds drawn by all methods. The first use adds it.
  Placement seed_counter(Side side);
  /// Adds the growths whose reach is known from this stage on.
  void grow_states(int stage);
  /// New working memory with its dimensions in `order`.
  Placement allocate(const Type& type, const Dims& order, Side side);
  /// A constant in the file. What it broadcasts is stored once, unless `unit_dim` needs otherwise.
  Placement stored(const ConstantPtr& value, Side side, int unit_dim = kAnyStrides);
  Placement packed(const ConstantPtr& value, Layout layout, Side side);
  /// The layout in which some kernel reads the constant packed, or else kStrided.
  Layout packing_of(const Constant& value) const;

  void note_dependent_rows() { method_.has_independent_rows = false; }

  void set_source(SourcePtr source) { source_ = std::move(source); }
  /// Why the steps from now on are not on the device.
  void set_reason(std::string_view reason) { reason_ = reason; }
  /// Work for the device is batched until something else is added, or `submit` is called.
  void add(Statement statement);
  void submit();
  void call(const KernelSelector& kernels, std::string_view kernel, std::vector<Placement> inputs,
            std::vector<Placement> outputs, KernelArguments arguments);
  /// Does nothing if they are the same place. Otherwise they must not overlap. From the host
  /// to the device, `to` must be the whole of its buffer.
  void copy(const Placement& from, const Placement& to);
  /// A copy in new working memory on the same side.
  Placement copy_in_order(const Placement& from, const Dims& order);
  /// Copies each source to its target as if all at once, though sources may lie in targets.
  void copy_all(std::vector<Placement> sources, const std::vector<Placement>& targets);

 private:
  Placement in_new_buffer(Buffer buffer, DType dtype, Strided where, Side side);
  void transfer(const Placement& from, const Placement& to);

  LoweredMethod& method_;
  const Sides& sides_;
  WeightTable& weights_;
  std::vector<State>& states_;
  SourcePtr source_ = std::make_shared<SourceLocation>();
  std::string_view reason_;
  std::unordered_set<int> awaited_;  // The host buffers that the batched work downloads to.
};

}  // namespace rushlight
