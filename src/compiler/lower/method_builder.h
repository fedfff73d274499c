// Appends buffers and statements to a lowered method. It knows nothing of graphs.
#pragma once

#include "compiler/lower/backend.h"
#include "compiler/lower/lowered.h"
#include "compiler/lower/weights.h"

namespace rushlight {

class MethodBuilder {
 public:
  MethodBuilder(LoweredMethod& method, const Backend& backend, WeightTable& weights,
                std::vector<State>& states)
      : method_(method), backend_(backend), weights_(weights), states_(states) {}

  const Backend& backend() const { return backend_; }
  Buffer::Space space_of(const Placement& tensor) const {
    return method_.buffers[tensor.buffer].space;
  }

  /// An input or a state, which is row-major.
  Placement external(Buffer::Space space, int block, const Type& type);
  /// The state that counts the seeds drawn by all methods. The first use adds it.
  Placement seed_counter();
  /// New working memory with its dimensions in `order`.
  Placement allocate(const Type& type, const Dims& order);
  /// A constant in the file. What it broadcasts is stored once, unless `unit_dim` needs otherwise.
  Placement stored(const ConstantPtr& value, int unit_dim = kAnyStrides);
  Placement packed(const ConstantPtr& value, Layout layout);
  /// The layout in which some kernel reads the constant packed, or else kStrided.
  Layout packing_of(const Constant& value) const;

  void set_source(SourcePtr source) { source_ = std::move(source); }
  void add(Statement statement) { method_.statements.push_back(std::move(statement)); }
  void call(std::string_view backend, std::string_view kernel, std::vector<Placement> inputs,
            std::vector<Placement> outputs, KernelArguments arguments);
  /// Does nothing if they are the same place. Otherwise they must not overlap.
  void copy(const Placement& from, const Placement& to);
  /// A copy in new working memory.
  Placement copy_in_order(const Placement& from, const Dims& order);
  /// Copies each source to its target as if all at once, though sources may lie in targets.
  void copy_all(std::vector<Placement> sources, const std::vector<Placement>& targets);

 private:
  Placement in_new_buffer(const Buffer& buffer, DType dtype, Strided where);

  LoweredMethod& method_;
  const Backend& backend_;
  WeightTable& weights_;
  std::vector<State>& states_;
  SourcePtr source_ = std::make_shared<SourceLocation>();
};

}  // namespace rushlight
