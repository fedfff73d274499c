#include "compiler/import/aten/autocast.h"

#include <algorithm>
#include <array>

#include "compiler/import/aten/formula.h"
#include "compiler/ops/elementwise.h"

namespace rushlight::aten {
namespace {

// The ops that autocast runs in half width on some device, and those that are made of such ops.
constexpr auto kNarrowedOps = std::to_array<std::string_view>(
    {// Convolutions.
     "_convolution", "conv1d", "conv2d", "conv3d", "conv_tbc", "conv_transpose1d",
     "conv_transpose2d", "conv_transpose3d", "convolution",
     // Products.
     "addbmm", "addmm", "addmv", "addr", "baddbmm", "bmm", "einsum", "inner", "linalg_matmul",
     "linalg_vecdot", "linear", "matmul", "mm", "mv", "prelu", "scaled_dot_product_attention",
     "tensordot",
     // Recurrent layers.
     "gru", "gru_cell", "lstm", "lstm_cell", "rnn_relu", "rnn_relu_cell", "rnn_tanh",
     "rnn_tanh_cell"});

// The recorded result shows what the device's autocast chose. Where an op gives float32 by plain
// promotion, widening its arguments first changes nothing.
std::optional<DType> autocast_dtype(const Scope& scope, const Node& node) {
  constexpr std::string_view kPrefix = "aten.";
  const std::vector<std::string> results = output_names(node);
  if (!node.target.starts_with(kPrefix) || results.empty()) return std::nullopt;
  const auto meta = scope.source().tensors.find(results[0]);
  if (meta == scope.source().tensors.end()) return std::nullopt;
  const DType dtype = supported_dtype(meta->second).real;
  if (compute_dtype(dtype) != DType::kF32) return std::nullopt;
  const std::string name =
      node.target.substr(kPrefix.size(), node.target.rfind('.') - kPrefix.size());
  const bool reads_bits = node.target == "aten.view.dtype" || node.target == "aten.view_copy.dtype";
  const bool is_cast =
      dtype == DType::kF32 ? !reads_bits : std::ranges::count(kNarrowedOps, name) > 0;
  return is_cast ? std::optional(dtype) : std::nullopt;
}

}  // namespace

std::optional<Scope> with_autocast_arguments(const Scope& scope, const Node& node) {
  if (scope.translation().autocast_devices.empty()) return std::nullopt;
  const std::optional<DType> dtype = autocast_dtype(scope, node);
  if (!dtype) return std::nullopt;
  Scope inner(scope.source(), scope.target(), scope.translation());
  for (const std::string& name : input_names(node)) {
    if (name.empty()) continue;
    Item item = scope.lookup(name);
    const auto* tensor = std::get_if<Tensor>(&item);
    if (tensor != nullptr && tensor->imaginary == nullptr) {
      const DType given = supported_dtype(scope.meta_of(name)).real;
      if (given != *dtype && compute_dtype(given) == DType::kF32)
        item = scope.fresh_tensor(cast(scope.value_of(item), *dtype));
    }
    inner.bind(name, item);
  }
  return inner;
}

}  // namespace rushlight::aten
