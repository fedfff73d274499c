// A Vulkan blob is a list of ATen calls, and of fused ones that vulkan_ops.cpp translates. It has
// narrowed 64-bit integers, and perhaps floats, for the GPU's sake; here they are wide again.
#include <cmath>

#include "compiler/interchange/pte/read/delegates.h"
#include "compiler/interchange/schemas/vulkan_generated.h"

namespace rushlight::pte {
namespace {

namespace vs = vulkan_schema;

DType dtype_of_element(vs::Element element) {
  constexpr std::array kDTypes = {DType::kBool, DType::kU8,  DType::kI8,  DType::kI32,
                                  DType::kF16,  DType::kF32, DType::kF64, DType::kI64};
  const auto index = static_cast<size_t>(element);
  if (index >= kDTypes.size()) fail("its type {} is not supported", static_cast<int>(element));
  return kDTypes[index];
}

// Equal numbers may share a slot, so an integer can arrive as a float.
aten::Argument number_argument(double value) {
  const bool is_whole = value == std::trunc(value) && std::abs(value) < 0x1p53 &&
                        !(value == 0 && std::signbit(value));
  return is_whole ? aten::Argument{static_cast<int64_t>(value)} : aten::Argument{value};
}

// The names of Python's operators, and of ops that were not converted, have no namespace.
std::string qualified(const std::string& name) {
  for (const char* prefix : {"", "_operator.", "aten.", "llama.", "et_vk.", "torchao."}) {
    if (is_known(prefix + name)) return prefix + name;
  }
  return name.starts_with("aten.") || name.starts_with("et_vk.") ? name : "et_vk." + name;
}

class VulkanReader {
 public:
  VulkanReader(const Container& container, const Blob& blob, const SourceLocation& source,
               Slots& outer)
      : container_(container),
        blob_(blob),
        root_(verified_root<vs::Network>(blob.table, "its table")),
        source_(source),
        outer_(outer) {}

  void run(const std::vector<int>& arguments) {
    const auto inputs = numbers_in<int>(root_.inputs());
    const auto outputs = numbers_in<int>(root_.outputs());
    if (inputs.size() + outputs.size() > arguments.size())
      fail_damaged("a delegate is called with too few arguments");
    for (size_t i = 0; i < inputs.size(); ++i) bind_input(inputs[i], outer_.read(arguments[i]));
    for (const vs::Call* call : tables_in(root_.calls())) read_call(*call);
    // Integers may lie between the inputs and the outputs.
    const auto targets = std::span(arguments).last(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const aten::Argument value = read(outputs[i]);
      if (outer_.tensor_at(targets[i]) == nullptr) {
        outer_.bind(targets[i], value);
      } else {
        add("aten._to_copy.default", {value}, outer_.write(targets[i]));
      }
    }
  }

 private:
  const vs::Slot& at(int slot) const { return *item_at(root_.slots(), slot, "a slot"); }

  aten::Argument add(const std::string& target, Arguments arguments, aten::Argument result) {
    outer_.add(make_call(target, std::move(arguments), {result}, source_));
    return result;
  }

  aten::Argument fresh(int slot) const {
    const vs::Tensor* tensor = at(slot).content_as_Tensor();
    if (tensor == nullptr) return outer_.names().scalar();
    const bool has_own = tensor->host_element() != vs::Element::Unset;
    const DType dtype = dtype_of_element(has_own ? tensor->host_element() : tensor->element());
    const auto sizes = numbers_in<int64_t>(tensor->sizes());
    checked_byte_count(dtype, sizes);
    return outer_.names().tensor(
        meta_for(dtype == DType::kI32 ? DType::kI64 : dtype, sizes, false));
  }

  void bind_input(int slot, const aten::Argument& given) {
    const bool is_tensor = outer_.names().meta_of(given) != nullptr;
    if (at(slot).content_as_Tensor() != nullptr) {
      // With no change of dtype it stays the caller's tensor, which a call may write to.
      const aten::Argument inner = fresh(slot);
      const bool is_same =
          is_tensor && outer_.names().meta_of(given)->dtype == outer_.names().meta_of(inner)->dtype;
      contents_[slot] = is_same ? given : add("aten._to_copy.default", {given}, inner);
      return;
    }
    contents_[slot] = is_tensor ? add("aten.item.default", {given}, fresh(slot)) : given;
    if (std::holds_alternative<aten::Reference>(given.value)) dynamic_.insert(slot);
  }

  aten::Argument read_constant(int slot, const vs::Tensor& tensor) {
    if (tensor.data() < 0) fail_damaged("a tensor is read before anything writes it");
    const DType dtype = dtype_of_element(tensor.element());
    const auto sizes = numbers_in<int64_t>(tensor.sizes());
    const SharedBytes bytes =
        checked_byte_count(dtype, sizes) == 0
            ? SharedBytes()
            : container_.data_at(blob_, *item_at(root_.data(), tensor.data(), "a weight"));
    const aten::Argument stored =
        outer_.names().attribute(fmt::format("{}'s buffer {}", source_.line, slot),
                                 constant_in(bytes, dtype, sizes)->read());
    return contents_[slot] =
               dtype == DType::kI32 ? add("aten._to_copy.default", {stored}, fresh(slot)) : stored;
  }

  aten::Argument read(int slot, bool is_listed = false) {
    if (const auto found = contents_.find(slot); found != contents_.end()) return found->second;
    const vs::Slot& entry = at(slot);
    if (entry.content_type() == vs::Content::Nothing) return {};
    need(static_cast<const char*>(entry.content()), "a slot's contents");
    const auto each = [](const auto& items, const auto& argument_for) {
      Arguments list;
      for (const auto item : items) list.push_back(argument_for(item));
      return aten::Argument{list};
    };
    const auto literal = [](auto item) { return aten::Argument{item}; };
    using enum vs::Content;
    switch (entry.content_type()) {
      case Integer: return {entry.content_as_Integer()->value()};
      case Variable: return {int64_t{entry.content_as_Variable()->value()}};
      case Real: return number_argument(entry.content_as_Real()->value());
      case Boolean: return {entry.content_as_Boolean()->value()};
      case Text: return {string_in(entry.content_as_Text()->value())};
      case Tensor: return read_constant(slot, *entry.content_as_Tensor());
      case Integers:
        return each(numbers_in<int64_t>(entry.content_as_Integers()->items()), literal);
      case Reals:
        return each(numbers_in<double>(entry.content_as_Reals()->items()), number_argument);
      case Booleans:
        return each(numbers_in<int64_t>(entry.content_as_Booleans()->items()), literal);
      case Slots:
        if (is_listed) fail_damaged("a list holds a list");
        return each(numbers_in<int>(entry.content_as_Slots()->items()),
                    [&](int item) { return read(item, true); });
      default: fail("a slot is of a kind that is not known; update Rushlight");
    }
  }

  void read_call(const vs::Call& call) {
    std::vector<int> slots = numbers_in<int>(call.slots());
    if (slots.empty()) fail_damaged("a call has no result");
    const int result = slots.back();
    slots.pop_back();
    const std::string name = string_in(call.name());
    const std::string target = qualified(name);
    const auto is_dynamic = [&](int slot) { return dynamic_.contains(slot); };
    if (target.starts_with("aten.select") && target.ends_with(".int") && slots.size() > 1 &&
        is_dynamic(slots[1]))
      fail("{}: expected a constant dim, found one that is computed at run time", name);
    const bool reads_a_size =
        target.starts_with("aten.sym_") || target.starts_with("et_vk.select_as_symint");
    if (at(result).content_as_Tensor() == nullptr &&
        (reads_a_size || std::ranges::any_of(slots, is_dynamic)))
      dynamic_.insert(result);

    Arguments arguments;
    for (const int slot : slots) arguments.push_back(read(slot));
    if (const vs::Slots* several = at(result).content_as_Slots()) {
      Arguments outputs;
      for (const int slot : numbers_in<int>(several->items()))
        outputs.push_back(contents_[slot] = fresh(slot));
      return outer_.add(make_call(target, std::move(arguments), outputs, source_));
    }
    const aten::Argument value = name == "et_vk.conv_with_clamp.default"
                                     ? add_clamped_conv(std::move(arguments), result)
                                     : add(target, std::move(arguments), fresh(result));
    // A result in the slot of a buffer is that buffer's new contents.
    const vs::Tensor* tensor = at(result).content_as_Tensor();
    if (tensor != nullptr && (contents_.contains(result) || tensor->data() >= 0)) {
      add("aten.copy_.default", {read(result), value}, fresh(result));
    } else {
      contents_[result] = value;
    }
  }

  aten::Argument add_clamped_conv(Arguments arguments, int result) {
    constexpr size_t kConvArguments = 9;
    if (arguments.size() != kConvArguments + 2) fail_damaged("a call has too few arguments");
    const Arguments bounds(arguments.begin() + kConvArguments, arguments.end());
    arguments.resize(kConvArguments);
    const aten::Argument sums = add("aten.convolution.default", arguments, fresh(result));
    return add("aten.clamp.default", {sums, bounds[0], bounds[1]}, fresh(result));
  }

  const Container& container_;
  const Blob& blob_;
  const vs::Network& root_;
  const SourceLocation& source_;
  pte::Slots& outer_;
  std::map<int, aten::Argument> contents_;
  std::set<int> dynamic_;  // The integers that are not known until run time.
};

}  // namespace

void read_vulkan(const Container& container, const Blob& blob, const std::vector<int>& arguments,
                 const SourceLocation& source, Slots& slots) {
  VulkanReader reader(container, blob, source, slots);
  if (!flatbuffers::BufferHasIdentifier(blob.table.bytes.data(), "VK00"))
    fail("expected a blob of format VK00, found another; update Rushlight");
  reader.run(arguments);
}

}  // namespace rushlight::pte
