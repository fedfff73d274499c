// Runs a method that is still being compiled, on our own runtime.
#pragma once

#include <functional>

#include "compiler/ir/module.h"
#include "compiler/quantize/scheme.h"
#include "rushlight/model.h"

namespace rushlight {

/// One method compiled for this CPU, with fresh state.
class Trial final : StepObserver {
 public:
  /// `module` has been through the early passes.
  Trial(const Module& module, size_t method, const QuantizerConfig& settings);

  MethodInfo method() const { return model_.program().method(0); }

  /// The row-major results, valid until the next call. The sample is not written to. A failure
  /// names it by `purpose` and `index`.
  std::span<const TensorView> run(const Sample& sample, size_t index,
                                  std::string_view purpose = "calibration");
  void reset_state() { model_.reset(); }

 private:
  void before_step(int /*step*/) override {}
  void after_step(int step, std::span<const TensorView> inputs,
                  std::span<const TensorView> outputs) override;

  SharedBytes image_;
  Model model_;
};

/// `module` with the results of `method` replaced by what `probe` makes of each of `values`, in
/// their order. It is given the value's copy in a new graph, to which it may add nodes. With no
/// `probe`, they are the values themselves.
Module with_probes(Module module, size_t method, const Values& values,
                   const std::function<Values(size_t index, Value copy)>& probe = nullptr);

}  // namespace rushlight
