#include <algorithm>
#include <span>
#include <unordered_set>

#include "compiler/import/pt2/formula.h"
#include "compiler/import/pt2/schema.h"

namespace rushlight::pt2 {
namespace {

using aten::Formula;
using Key = TreeSpec::Key;
using Path = std::span<const Key>;

std::optional<size_t> index_of(const Key& key) {
  return key.is_string ? std::nullopt : parse_number<size_t>(key.text);
}

/// The keys in `L['x'][0].mask`; none if `syntax` is not of that form.
std::optional<std::vector<Key>> path_of(const Syntax& syntax) {
  if (syntax.kind == Syntax::Kind::kName && syntax.text == "L") return std::vector<Key>();
  const bool is_index = syntax.kind == Syntax::Kind::kIndex;
  if (!is_index && syntax.kind != Syntax::Kind::kAttribute) return std::nullopt;
  std::optional<std::vector<Key>> path = path_of(syntax.children[0]);
  if (!path) return std::nullopt;
  if (is_index && syntax.children[1].kind != Syntax::Kind::kString) {
    path->push_back({to_python(syntax.children[1]), false});
  } else {
    path->push_back({is_index ? syntax.children[1].text : syntax.text});
  }
  return path;
}

/// The tensor in `tensor.size()[axis]`, or null.
const Syntax* measured_tensor(const Syntax& syntax) {
  if (syntax.kind != Syntax::Kind::kIndex) return nullptr;
  const Syntax& call = syntax.children[0];
  if (call.kind != Syntax::Kind::kCall || call.children.size() != 1) return nullptr;
  const Syntax& method = call.children[0];
  if (method.kind != Syntax::Kind::kAttribute || method.text != "size") return nullptr;
  return method.children.data();
}

class GuardReader {
 public:
  explicit GuardReader(const Parameters& parameters) : parameters_(parameters) {}

  aten::Guard read(std::string_view code) {
    Syntax syntax = parse_python(code);
    Formula condition = to_formula(syntax, [&](const Syntax& part) { return variable(part); });
    terms_.add(condition);
    make_readable(syntax);
    return {std::move(condition), to_python(syntax)};
  }

 private:
  std::optional<Formula> variable(const Syntax& syntax) const {
    const Syntax* tensor = measured_tensor(syntax);
    const aten::UserInput* input = input_at(tensor ? *tensor : syntax);
    if (!input) return std::nullopt;
    if (tensor && input->kind == aten::UserInput::Kind::kTensor) {
      const Syntax& axis = syntax.children[1];
      const std::optional<size_t> index = index_of({axis.text, axis.kind != Syntax::Kind::kNumber});
      if (!index || *index >= kMaxRank) return std::nullopt;
      return Formula{Formula::Kind::kSizeOf, static_cast<int64_t>(*index), input->value_name};
    }
    if (tensor || input->kind != aten::UserInput::Kind::kInteger) return std::nullopt;
    return Formula{Formula::Kind::kValueOf, 0, input->value_name};
  }

  /// Null if `syntax` does not name an input.
  const aten::UserInput* input_at(const Syntax& syntax) const {
    const std::optional<std::vector<Key>> path = path_of(syntax);
    const std::optional<size_t> leaf = path && !path->empty() ? leaf_at(*path) : std::nullopt;
    if (!leaf || *leaf >= parameters_.leaves.size() || !parameters_.leaves[*leaf]) return nullptr;
    return &*parameters_.leaves[*leaf];
  }

  /// A path starts with a parameter of `forward`, which may be its `*args` or its `**kwargs`.
  std::optional<size_t> leaf_at(Path path) const {
    if (const TreeSpec* argument = argument_named(path[0].text)) {
      return descend(argument, path.subspan(1));
    }
    if (path.size() < 2) return std::nullopt;
    if (path[1].is_string) return descend(parameters_.kwargs.find(path[1]), path.subspan(2));
    if (const TreeSpec* argument = argument_named(path[0].text + "_" + path[1].text)) {
      return descend(argument, path.subspan(2));
    }
    // Strict export traces a function of the leaves.
    return path[0].text == "flat_args" && path.size() == 2 ? index_of(path[1]) : std::nullopt;
  }

  const TreeSpec* argument_named(const std::string& name) const {
    const std::vector<std::string>& names = parameters_.arg_names;
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) return parameters_.kwargs.find({name});
    return &parameters_.args.children[found - names.begin()];
  }

  static std::optional<size_t> descend(const TreeSpec* tree, Path path) {
    for (const Key& key : path) {
      if (!tree) break;
      const TreeSpec* child = tree->find(key);
      const std::optional<size_t> index = index_of(key);
      if (!child && index && *index < tree->children.size()) child = &tree->children[*index];
      tree = child;
    }
    if (!tree || tree->kind != TreeSpec::Kind::kLeaf) return std::nullopt;
    return tree->leaf;
  }

  /// Turns `L['x'].size()[0]` into `x.shape[0]`, and `-1 + n` into `n - 1`.
  void make_readable(Syntax& syntax) const {
    if (const aten::UserInput* input = input_at(syntax)) {
      syntax = {Syntax::Kind::kName, input->value_name};
      return;
    }
    if (measured_tensor(syntax)) {
      Syntax shape = std::move(syntax.children[0].children[0]);
      shape.text = "shape";
      syntax.children[0] = std::move(shape);
    }
    for (Syntax& child : syntax.children) make_readable(child);

    std::vector<Syntax>& terms = syntax.children;
    if (syntax.kind == Syntax::Kind::kInfix && syntax.text == "+" && terms.size() == 2 &&
        terms[0].kind == Syntax::Kind::kPrefix && terms[0].text == "-") {
      Syntax subtrahend = std::move(terms[0].children[0]);
      terms[0] = std::move(terms[1]);
      terms[1] = std::move(subtrahend);
      syntax.text = "-";
    }
  }

  const Parameters& parameters_;
  TermCount terms_;
};

}  // namespace

std::vector<aten::Guard> read_guards(JsonValue guards_code, const Parameters& parameters) {
  GuardReader reader(parameters);
  std::vector<aten::Guard> guards;
  std::unordered_set<std::string_view> seen;
  for (const JsonValue item : guards_code) {
    const std::string_view code = item.string();
    if (seen.insert(code).second)
      guards.push_back(parse_at(item, [&] { return reader.read(code); }));
  }
  return guards;
}

}  // namespace rushlight::pt2
