// The ATen ops that can be translated. Each is one row in one file under ops/.
//
// Variants need no row: `add_` is `add` written back to its first argument, `add.out` is `add`
// written to `out`, and `view_copy` is `view` with memory of its own.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "compiler/import/aten/scope.h"

namespace rushlight::aten {

class Call;

struct Complex {
  Value real;
  Value imaginary;
};

/// A Value or a Complex is a new tensor, and a View is a view of the first argument.
using Output = std::variant<Value, Complex, View, Item>;

/// What a translation returns: one output, or a vector of them.
class Outputs : public std::vector<Output> {
 public:
  Outputs() = default;
  Outputs(std::initializer_list<Output> outputs) : vector(outputs) {}
  template <std::convertible_to<Output> T>
  Outputs(T output) : vector{Output(std::move(output))} {}
  template <class T>
  Outputs(const std::vector<T>& outputs) : vector(outputs.begin(), outputs.end()) {}
};

/// What a row does with complex tensors.
enum class OnComplex : uint8_t {
  kRefuse,
  /// It only moves or adds elements, so it runs once for the real parts and once for the imaginary.
  kEachPart,
  /// It is used only when an argument or result is complex, in place of the op's other row.
  kOnly,
  /// It deals with both kinds itself.
  kEither,
};

struct OpRow {
  /// Overloads, then PyTorch's parameter names in order, with their defaults:
  /// "add.Tensor add.Scalar(self, other, alpha=1)". The namespace "aten" and the overload
  /// "default" are implied; another namespace is written as in "_operator::add". A call with an
  /// argument that is not listed is refused. "(...)" takes any positional arguments.
  std::string_view schema;
  std::function<Outputs(Call&)> translate;
  OnComplex on_complex = OnComplex::kRefuse;
};

using OpRows = std::vector<OpRow>;

// One for each file under ops/.
OpRows activation_ops();
OpRows bag_ops();
OpRows cholesky_ops();
OpRows comparison_ops();
OpRows complex_ops();
OpRows control_flow_ops();
OpRows creation_ops();
OpRows deformable_convolution_ops();
OpRows einsum_ops();
OpRows exponential_ops();
OpRows fake_quantization_ops();
OpRows fourier_ops();
OpRows fractional_pooling_ops();
OpRows function_ops();
OpRows grid_sampling_ops();
OpRows histogram_ops();
OpRows householder_ops();
OpRows indexing_ops();
OpRows linear_system_ops();
OpRows llama_ops();
OpRows matrix_ops();
OpRows normalization_ops();
OpRows order_statistic_ops();
OpRows padding_ops();
OpRows pointwise_ops();
OpRows pooling_ops();
OpRows quantized_ops();
OpRows random_ops();
OpRows recurrent_ops();
OpRows reduction_ops();
OpRows region_of_interest_ops();
OpRows scalar_ops();
OpRows scatter_ops();
OpRows segment_ops();
OpRows shape_ops();
OpRows singular_value_ops();
OpRows sorting_ops();
OpRows spatial_ops();
OpRows special_function_ops();
OpRows split_ops();
OpRows statistics_ops();
OpRows strided_ops();
OpRows suppression_ops();
OpRows upsampling_ops();
OpRows view_ops();
OpRows window_ops();

struct Parameter {
  std::string name;
  std::optional<Argument> fallback;
};

/// A row with its schema parsed.
struct Op {
  OpRow row;
  std::vector<std::string> targets;
  std::vector<Parameter> parameters;
  bool is_variadic = false;
};

Op parse_row(OpRow row);

enum class Variant : uint8_t { kPlain, kInPlace, kOut, kCopy };

struct OpMatch {
  const Op* op = nullptr;  ///< Null if there is none.
  Variant variant = Variant::kPlain;
};

/// Looks up a target such as "aten.add_.Tensor", preferring a row for complex tensors if asked.
OpMatch find_op(const std::string& target, bool is_complex);
/// The same for a node, which may have its own op or be a custom one.
OpMatch find_op(const Node& node, const Translation& translation, bool is_complex);
std::span<const Op> all_ops();

/// The row for a custom op, which is a target outside PyTorch's own namespaces. Otherwise null.
const Op* custom_op_for(const std::string& target);

/// Translates one node by its row, then writes back or copies as its variant requires. Each tensor
/// result is checked against the dtype and example shape that PyTorch recorded.
std::vector<Item> invoke(Scope& scope, const Node& node);

}  // namespace rushlight::aten
