#include "compiler/interchange/pte/read/reader.h"

#include "compiler/import/aten/call_structure.h"
#include "compiler/interchange/pte/read/sizes.h"
#include "compiler/interchange/pte/read/slots.h"

namespace rushlight::pte {
namespace {

using aten::TreeSpec;

std::string json_of_literal(const aten::Argument& argument) {
  const auto& value = argument.value;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return json_real(*real);
  if (const auto* text = std::get_if<std::string>(&value)) return json_string(*text);
  if (std::holds_alternative<std::monostate>(value)) return "null";
  fail("a method that takes or returns a list as one value is not supported");
}

// None unless the text is PyTorch's own specification, as it is not for a constant method.
std::optional<TreeSpec> tree_in(const flatbuffers::String* text, size_t& leaf_count) {
  try {
    return aten::parse_tree_spec(string_in(text), leaf_count);
  } catch (const Error&) {
    return std::nullopt;
  }
}

TreeSpec flat_tree(size_t count, TreeSpec::Kind kind = TreeSpec::Kind::kTuple) {
  TreeSpec tree = {kind};
  for (size_t i = 0; i < count; ++i) tree.children.push_back({TreeSpec::Kind::kLeaf, i});
  return tree;
}

class MethodReader {
 public:
  MethodReader(const Container& container, const pte_schema::Method& method)
      : container_(container),
        method_(method),
        program_{.name = string_in(method.name()), .attributes_may_alias = false},
        names_(program_),
        slots_(container, method, names_, program_.graph) {}

  aten::Program run() && {
    std::vector<std::string> inputs;
    for (const int slot : numbers_in<int>(method_.inputs())) inputs.push_back(read_input(slot));
    const pte_schema::Structure* structure = method_.structure();
    size_t count = 0;
    auto arguments = tree_in(structure != nullptr ? structure->arguments() : nullptr, count);
    if (!arguments || count != inputs.size() || !aten::is_args_and_kwargs(*arguments))
      arguments = TreeSpec{.children = {flat_tree(inputs.size()), {TreeSpec::Kind::kDict}}};

    read_instructions(container_, method_, slots_);

    std::vector<int> results = numbers_in<int>(method_.outputs());
    const flatbuffers::String* text = structure != nullptr ? structure->result() : nullptr;
    auto result = tree_in(text, count = 0);
    if (result && count <= results.size()) {
      // What comes before the result repeats what the method has written to.
      results.erase(results.begin(), results.end() - static_cast<ptrdiff_t>(count));
    } else if (string_in(text).starts_with('L')) {
      result = flat_tree(results.size(), TreeSpec::Kind::kList);
    } else {
      result = results.size() == 1 ? TreeSpec() : flat_tree(results.size());
    }
    std::vector<std::string> outputs;
    outputs.reserve(results.size());
    for (const int slot : results) outputs.push_back(read_output(slot));

    const std::vector<std::string> names(arguments->children[0].children.size());
    program_.call_structure = aten::call_structure(*arguments, names, inputs, *result, outputs);
    infer_sizes(program_, varying_);
    return std::move(program_);
  }

 private:
  // These two return the leaf's JSON. ExecuTorch requires a scalar input to equal its traced value.
  std::string read_input(int slot) {
    const pte_schema::Tensor* tensor = slots_.tensor_at(slot);
    if (tensor == nullptr) return aten::literal_json(json_of_literal(slots_.read(slot)));
    const size_t index = program_.inputs.size();
    const std::string name = fmt::format("input_{}", index);
    program_.graph.tensors[name] = aten::TensorMeta(*names_.meta_of(slots_.fresh(slot)));
    slots_.bind(slot, {aten::Reference{name}});
    program_.inputs.push_back({name});
    if (tensor->dynamism() != pte_schema::Dynamism::Fixed) varying_.push_back(name);
    return aten::variable_json(true, index);
  }

  std::string read_output(int slot) {
    aten::Argument value = slots_.read(slot);
    const auto& held = value.value;
    // As an output, a number can be read from C and C++ too.
    if (std::holds_alternative<int64_t>(held) || std::holds_alternative<double>(held) ||
        std::holds_alternative<bool>(held)) {
      const aten::Argument named = names_.scalar();
      slots_.add(make_call("_operator.pos", {value}, {named}, {}));
      value = named;
    }
    const auto* reference = std::get_if<aten::Reference>(&value.value);
    if (reference == nullptr) return aten::literal_json(json_of_literal(value));
    program_.outputs.push_back(reference->name);
    return aten::variable_json(names_.meta_of(value) != nullptr, program_.outputs.size() - 1);
  }

  const Container& container_;
  const pte_schema::Method& method_;
  aten::Program program_;
  Names names_;
  Slots slots_;
  std::vector<std::string> varying_;
};

}  // namespace

bool has_signature(std::span<const std::byte> file) {
  return file.size() >= 8 && std::memcmp(&file[4], "ET", 2) == 0 &&
         std::isdigit(static_cast<int>(file[6])) != 0;
}

std::vector<aten::Program> read(const SharedBytes& file, const std::filesystem::path& path,
                                std::span<const std::filesystem::path> data_files) {
  const Container container(file, path, data_files);
  std::vector<aten::Program> programs;
  for (const pte_schema::Method* method : tables_in(container.program().methods())) {
    programs.push_back(with_context(fmt::format("method '{}'", string_in(method->name())),
                                    [&] { return MethodReader(container, *method).run(); }));
  }
  if (programs.empty()) fail_damaged("it has no methods");
  return programs;
}

}  // namespace rushlight::pte
