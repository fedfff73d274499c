// Compiles and runs graphs that tests write as text.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/lower/lower.h"
#include "compiler/parse.h"
#include "rushlight/model.h"

namespace rushlight::testing {

/// A module of one method, "forward", whose inputs are called "x0", "x1", and so on. The graph's
/// last inputs and outputs belong to `states`.
Module module_of(GraphPtr graph, std::vector<State> states = {},
                 std::vector<int> mutated_inputs = {});

/// A state that starts as `value`, such as "int64[2](0, 1)".
State state(const std::string& value);

struct DeviceOptions {
  bool weighs_transfers = true;
  bool uses_textures = false;
};

/// For "cpu", "reference", "vulkan" or "webgpu".
LoweringTarget target_named(std::string_view backend, const DeviceOptions& device);

/// The bytes of a .rush file.
SharedBytes build(Module module, std::string_view backend = "cpu", bool optimize = true,
                  const DeviceOptions& device = {});

std::vector<std::vector<double>> elements_of(std::span<const TensorView> tensors);

/// A model together with the bytes that it runs from.
class Runner {
 public:
  explicit Runner(SharedBytes file);
  explicit Runner(std::string_view text, std::string_view backend = "cpu", bool optimize = true);

  Model& operator*() { return model_; }
  Model* operator->() { return &model_; }
  /// Each output's elements. Throws if the call fails.
  std::vector<std::vector<double>> run(const std::vector<TensorView>& inputs);
  /// The message of a call that fails, or "" if it succeeds.
  std::string failure(const std::vector<TensorView>& inputs);
  /// The steps' kernels, joined by spaces.
  std::string kernels() const;

 private:
  SharedBytes file_;
  Model model_;
};

/// The message of the exception that `work` throws, or "" if it throws none.
std::string thrown_by(const std::function<void()>& work);

/// Owns float32 elements and converts to a view of them.
struct Floats {
  std::vector<int64_t> shape;
  std::vector<float> elements;

  /// Between -2 and 2, and the same for the same shape and seed.
  static Floats random(std::vector<int64_t> shape, unsigned seed = 1);
  operator TensorView() const { return TensorView::dense(elements.data(), DType::kF32, shape); }
};

}  // namespace rushlight::testing
