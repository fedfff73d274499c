#include "compiler/import/aten/op_table.h"

#include <algorithm>
#include <charconv>

namespace rushlight::aten {
namespace {

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + separator.size(), text.size()));
  }
  return parts;
}

// Python's spelling. A list has no spaces in it: "[0,1]".
Argument parse_default(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return {text == "True"};
  if (text.starts_with('\'')) return {std::string(text.substr(1, text.size() - 2))};
  if (text.starts_with('[')) {
    std::vector<Argument> items;
    for (const auto item : split(text.substr(1, text.size() - 2), ",")) {
      items.push_back(parse_default(item));
    }
    return {items};
  }
  const auto number = [&](auto value) {
    std::from_chars(text.data(), text.data() + text.size(), value);
    return Argument{value};
  };
  return text.find_first_of(".e") == std::string_view::npos ? number(int64_t{}) : number(double{});
}

std::string target_of(std::string_view name) {
  std::string target(name);
  if (const size_t colons = target.find("::"); colons != std::string::npos) {
    return target.replace(colons, 2, ".");
  }
  return "aten." + target + (target.find('.') == std::string::npos ? ".default" : "");
}

// Prefers the row that is only for complex tensors, if `is_complex`.
const Op* find_row(const std::string& target, bool is_complex) {
  static const auto rows = [] {
    std::array<std::unordered_map<std::string, const Op*>, 2> general_and_complex;
    for (const Op& op : all_ops()) {
      auto& index = general_and_complex[op.row.on_complex == OnComplex::kOnly ? 1 : 0];
      for (const std::string& name : op.targets) {
        if (!index.emplace(name, &op).second) throw std::logic_error("two rows for " + name);
      }
    }
    return general_and_complex;
  }();
  const auto& index = is_complex && rows[1].contains(target) ? rows[1] : rows[0];
  const auto found = index.find(target);
  return found == index.end() ? nullptr : found->second;
}

// The plain ops that "aten.NAME.OVERLOAD" could be a variant of.
std::vector<std::pair<std::string, Variant>> plain_forms(const std::string& name,
                                                         const std::string& overload) {
  const auto form = [](const std::string& base, const std::string& suffix, Variant variant) {
    return std::pair("aten." + base + "." + suffix, variant);
  };
  if (overload == "out") {
    return {form(name, "default", Variant::kOut), form(name, "Tensor", Variant::kOut)};
  }
  if (overload.ends_with("_out")) {
    return {form(name, overload.substr(0, overload.size() - 4), Variant::kOut)};
  }
  if (name.starts_with("__i")) return {form("__" + name.substr(3), overload, Variant::kInPlace)};
  if (name.ends_with("_copy")) {
    return {form(name.substr(0, name.size() - 5), overload, Variant::kCopy)};
  }
  if (name.ends_with('_'))
    return {form(name.substr(0, name.size() - 1), overload, Variant::kInPlace)};
  return {};
}

}  // namespace

Op parse_row(OpRow row) {
  const std::string_view schema = row.schema;
  const size_t open = schema.find('(');
  const std::string_view parameters = schema.substr(open + 1, schema.size() - open - 2);
  Op op = {.row = std::move(row), .is_variadic = parameters == "..."};
  for (const auto name : split(schema.substr(0, open), " ")) op.targets.push_back(target_of(name));
  for (const auto text : split(op.is_variadic ? "" : parameters, ", ")) {
    const size_t equals = text.find('=');
    Parameter& parameter =
        op.parameters.emplace_back(Parameter{std::string(text.substr(0, equals))});
    if (equals != std::string_view::npos)
      parameter.fallback = parse_default(text.substr(equals + 1));
  }
  return op;
}

OpMatch find_op(const std::string& target, bool is_complex) {
  if (const Op* op = find_row(target, is_complex)) return {op};
  const auto parts = split(target, ".");
  if (parts.size() != 3 || parts[0] != "aten") return {};
  for (const auto& [plain, variant] : plain_forms(std::string(parts[1]), std::string(parts[2]))) {
    if (const Op* op = find_row(plain, is_complex)) return {op, variant};
  }
  return {};
}

OpMatch find_op(const Node& node, const Translation& translation, bool is_complex) {
  if (node.op != nullptr) return {node.op.get()};
  const OpMatch match = find_op(node.target, is_complex);
  if (match.op != nullptr || !translation.allows_custom_ops) return match;
  return {custom_op_for(node.target)};
}

std::span<const Op> all_ops() {
  static const auto ops = [] {
    std::vector<Op> all;
    for (const auto rows : {
             activation_ops,
             bag_ops,
             cholesky_ops,
             comparison_ops,
             complex_ops,
             control_flow_ops,
             creation_ops,
             deformable_convolution_ops,
             einsum_ops,
             exponential_ops,
             fake_quantization_ops,
             fourier_ops,
             fractional_pooling_ops,
             function_ops,
             grid_sampling_ops,
             histogram_ops,
             householder_ops,
             indexing_ops,
             linear_system_ops,
             matrix_ops,
             normalization_ops,
             order_statistic_ops,
             padding_ops,
             pointwise_ops,
             pooling_ops,
             quantized_ops,
             random_ops,
             recurrent_ops,
             reduction_ops,
             region_of_interest_ops,
             scalar_ops,
             scatter_ops,
             segment_ops,
             shape_ops,
             singular_value_ops,
             sorting_ops,
             spatial_ops,
             special_function_ops,
             split_ops,
             statistics_ops,
             strided_ops,
             suppression_ops,
             upsampling_ops,
             view_ops,
             window_ops,
             llama_ops,
         }) {
      for (OpRow& row : rows()) all.push_back(parse_row(std::move(row)));
    }
    return all;
  }();
  return ops;
}

}  // namespace rushlight::aten
