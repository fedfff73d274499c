#include <unordered_map>
#include <unordered_set>

#include "compiler/import/aten/scope.h"
#include "compiler/import/pt2/archive.h"
#include "compiler/import/pt2/saved_object.h"
#include "compiler/import/pt2/schema.h"
#include "support/bytes.h"
#include "support/error.h"

namespace rushlight::pt2 {
namespace {

using Names = std::unordered_set<std::string>;

std::vector<int64_t> static_sizes(JsonValue list) {
  std::vector<int64_t> sizes;
  sizes.reserve(list.size());
  for (const JsonValue size : list) sizes.push_back(size["as_int"].integer());
  return sizes;
}

/// The weights of a program, or its constants, by qualified name.
class TensorStore {
 public:
  TensorStore(const ZipArchive& zip, const TensorIndex& index) : zip_(zip), index_(index) {
    const SharedBytes* member = zip.find(index.member);
    if (!member || member->bytes.empty()) return;
    with_context(index.member, [&] {
      if (index.payload_folder) {
        config_.emplace(text_of(member->bytes));
        for (const JsonValue entry : config_->root()["config"]) raw_.emplace(entry.key(), entry);
      } else {
        saved_.emplace(*member);
        for (const auto& [key, value] : saved_->root().entries) pickled_.emplace(key->text, value);
      }
    });
  }

  /// None if there is no such tensor.
  std::optional<aten::StoredTensor> load(std::string_view name,
                                         std::span<const std::string> members) {
    if (const auto found = raw_.find(name); found != raw_.end())
      return load_raw(found->second, members);
    const auto found = pickled_.find(name);
    if (found == pickled_.end()) return std::nullopt;
    return saved_->tensor(*found->second, members);
  }

 private:
  aten::StoredTensor load_raw(JsonValue entry, std::span<const std::string> members) {
    const SharedBytes& payload =
        zip_.at(*index_.payload_folder + std::string(entry["path_name"].string()));
    if (entry["use_pickle"].boolean()) {
      SavedObject saved(payload);
      return saved.tensor(saved.root(), members);
    }
    if (!members.empty()) fail("expected a tensor subclass, found a plain tensor");
    const JsonValue meta = entry["tensor_meta"];
    if (meta["layout"].integer() != kStridedLayout) {
      fail("it is sparse; call to_dense() on it before exporting");
    }
    return storages_.view(payload, dtype_from_schema(meta["dtype"].integer()),
                          static_sizes(meta["sizes"]), static_sizes(meta["strides"]),
                          meta["storage_offset"]["as_int"].integer());
  }

  const ZipArchive& zip_;
  const TensorIndex& index_;
  std::optional<JsonDocument> config_;
  std::unordered_map<std::string_view, JsonValue> raw_;
  StoragePool storages_;
  std::optional<SavedObject> saved_;
  std::unordered_map<std::string_view, const PickleValue*> pickled_;
};

/// Subgraphs need no search: they see only what is passed to them.
Names used_values(const aten::Program& program) {
  Names names;
  for (const aten::Node& node : program.graph.nodes) {
    for (const std::string& name : aten::input_names(node)) names.insert(name);
  }
  for (const std::string& name : aten::names_in({program.graph.outputs})) names.insert(name);
  for (const aten::Mutation& mutation : program.mutations) names.insert(mutation.input_name);
  return names;
}

/// An attribute, or a tensor that `members` lead to inside one.
struct Wanted {
  AttributeSpec spec;
  std::vector<std::string> members;
};

/// The graph opens a tensor subclass, such as a weight that torchao has quantized, with nodes that
/// each read one member. Those nodes are removed, and their results become attributes.
std::vector<Wanted> with_inner_tensors(std::span<const AttributeSpec> specs, aten::Graph& graph) {
  std::vector<Wanted> wanted;
  std::unordered_map<std::string, size_t> positions;
  const auto add = [&](Wanted one) {
    positions[one.spec.value_name] = wanted.size();
    wanted.push_back(std::move(one));
  };
  for (const AttributeSpec& spec : specs) add({spec});
  for (aten::Node& node : graph.nodes) {
    if (node.target != "export.access_subclass_inner_tensor.default" || node.inputs.size() != 2 ||
        node.outputs.size() != 1) {
      continue;
    }
    const auto* outer = std::get_if<aten::Reference>(&node.inputs[0].argument.value);
    const auto* member = std::get_if<std::string>(&node.inputs[1].argument.value);
    const auto* result = std::get_if<aten::Reference>(&node.outputs[0].value);
    if (!outer || !member || !result || !positions.contains(outer->name)) continue;
    Wanted inner = wanted[positions[outer->name]];
    inner.spec.value_name = result->name;
    inner.members.push_back(*member);
    add(std::move(inner));
    node.target.clear();
  }
  std::erase_if(graph.nodes, [](const aten::Node& node) { return node.target.empty(); });
  return wanted;
}

}  // namespace

void load_attributes(const ZipArchive& zip, const ProgramLayout& layout,
                     std::span<const AttributeSpec> specs, aten::Program& program) {
  using Kind = AttributeSpec::Kind;
  TensorStore weights(zip, layout.weights);
  TensorStore constants(zip, layout.constants);
  std::optional<Names> used;  // Seldom needed.
  const std::vector<Wanted> wanted = with_inner_tensors(specs, program.graph);
  Names dropped;
  for (const auto& [spec, members] : wanted) {
    // A node that uses one has an Unsupported argument, and is reported with its source line.
    if (spec.kind == Kind::kCustomObject) continue;
    try {
      if (spec.kind == Kind::kToken) fail("operators with side effects are not supported");
      const bool is_weight = spec.kind == Kind::kWeight;
      std::optional<aten::StoredTensor> tensor =
          (is_weight ? weights : constants).load(spec.qualified_name, members);
      if (!tensor) {
        fail("it is missing from {}", (is_weight ? layout.weights : layout.constants).member);
      }
      std::string name = spec.qualified_name;
      for (const std::string& member : members) name += "." + member;
      program.attributes.push_back({spec.value_name, name, std::move(*tensor)});
    } catch (const Error& error) {
      if (!used) used = used_values(program);
      if (used->contains(spec.value_name)) {
        fail("cannot load '{}': {}", spec.qualified_name, error.what());
      }
      dropped.insert(spec.value_name);
    }
  }
  std::erase_if(program.graph.inputs, [&](const aten::Argument& input) {
    const auto* reference = std::get_if<aten::Reference>(&input.value);
    return reference ? dropped.contains(reference->name)
                     : std::holds_alternative<aten::Unsupported>(input.value);
  });
}

}  // namespace rushlight::pt2
