#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/scalar.h"
#include "cli/open_model.h"
#include "frontend/files.h"
#include "frontend/inputs.h"
#include "frontend/npz.h"
#include "frontend/text.h"
#include "support/lists.h"
#include "support/tensors.h"

namespace rushlight::cli {
namespace {

constexpr int64_t kShownValues = 10;

std::string format_element(const TensorView& tensor, int64_t offset) {
  const Scalar value = load(tensor, offset);
  if (tensor.dtype == DType::kBool) return value.integer() != 0 ? "true" : "false";
  return is_float(tensor.dtype) ? fmt::format("{:.6g}", value.real())
                                : std::to_string(value.integer());
}

std::string first_values(const TensorView& tensor) {
  const int64_t count = tensor.element_count();
  const auto shown = std::views::iota(int64_t{0}, std::min(count, kShownValues));
  return comma_list(shown, [&](int64_t i) { return format_element(tensor, i); }) +
         (count > kShownValues ? ", ..." : "");
}

std::string format_position(const TensorView& tensor, int64_t offset) {
  std::vector<int64_t> index(tensor.rank);
  for (int dim = tensor.rank - 1; dim >= 0; --dim) {
    index[dim] = offset % tensor.sizes[dim];
    offset /= tensor.sizes[dim];
  }
  return format_shape(index);
}

/// NaNs are counted, and left out of the other figures.
std::string statistics(const TensorView& tensor) {
  const auto element = [&](int64_t offset) {
    return convert(load(tensor, offset), tensor.dtype, DType::kF64).real();
  };
  int64_t least = 0;
  int64_t greatest = 0;
  int64_t numbers = 0;
  double sum = 0;
  const int64_t count = tensor.element_count();
  for (int64_t i = 0; i < count; ++i) {
    const double value = element(i);
    if (std::isnan(value)) continue;
    if (numbers == 0 || value < element(least)) least = i;
    if (numbers == 0 || value > element(greatest)) greatest = i;
    sum += value;
    ++numbers;
  }
  if (numbers == 0) return "all NaN";
  std::string text =
      fmt::format("min {}, mean {:.6g}, max {} at {}", format_element(tensor, least),
                  sum / static_cast<double>(numbers), format_element(tensor, greatest),
                  format_position(tensor, greatest));
  if (numbers < count) text += fmt::format(", {}", count_of(count - numbers, "NaN"));
  return text;
}

void print_summary(const MethodInfo& method, std::span<const TensorView> outputs) {
  if (outputs.empty()) fmt::print("The method returns no tensors.\n");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorView& tensor = outputs[i];
    fmt::print("{}: {} {}\n", printable(method.output(static_cast<int>(i)).name),
               name_of(tensor.dtype), format_shape(tensor.shape()));
    if (tensor.element_count() > 0) fmt::print("  {}\n", first_values(tensor));
    if (tensor.element_count() > 1) fmt::print("  {}\n", statistics(tensor));
  }
}

}  // namespace

void run_command(const RunRequest& request) {
  if (request.output) require_extension(*request.output, ".npz");
  OpenModel open = open_model(request.call.model);
  const int index = find_method(open, request.call);
  const MethodInfo method = open.model.program().method(index);
  auto inputs = given_inputs(open, method, request.call);
  if (!inputs) {
    fail("{}: a {} holds no sample inputs. Give --input for {}", request.call.model.path,
         open.compiled ? ".pte" : ".rush", list_inputs(method));
  }

  const Arguments arguments(method, std::move(*inputs));
  require_ok(open.model.session().run(index, arguments.views()));
  const auto outputs = open.model.outputs();
  if (!request.output) return print_summary(method, outputs);
  write_npz(*request.output, outputs);
  fmt::print("Wrote {} to {}\n", count_of(std::ssize(outputs), "output"),
             printable(*request.output));
}

}  // namespace rushlight::cli
