#include "compiler/interchange/pte/read/sizes.h"

#include <algorithm>
#include <set>

#include "compiler/import/aten/importer.h"
#include "compiler/ir/op_def.h"
#include "support/error.h"

namespace rushlight::pte {
namespace {

using Assignment = std::map<std::string, int64_t>;

// These bound the search for another value that a size can take.
constexpr int64_t kMaxValuesTried = 1 << 14;
constexpr int64_t kMaxValuesRepaired = 8;
constexpr int kMaxRepairs = 64;

// Overflow wraps, which at worst makes a check fail.
int64_t value_under(const SymInt& value, const Assignment& sizes) {
  auto total = static_cast<uint64_t>(value.offset());
  for (const Monomial& term : value.monomials()) {
    auto product = static_cast<uint64_t>(term.coefficient);
    for (const auto& atom : term.factors) {
      const int64_t a = atom->kind == Atom::Kind::kSymbol ? sizes.at(atom->symbol.name)
                                                          : value_under(atom->left, sizes);
      const int64_t b = value_under(atom->right, sizes);
      const bool divides = atom->kind == Atom::Kind::kFloorDiv || atom->kind == Atom::Kind::kMod;
      product *= atom->kind == Atom::Kind::kSymbol ? a
                 : divides && b == 0               ? 0
                                                   : combine(atom->kind, a, b).value();
    }
    total += product;
  }
  return static_cast<int64_t>(total);
}

struct Constraint {
  explicit Constraint(SymInt condition) : holds(std::move(condition)) {
    substitute(holds, [&](const Symbol& symbol) {
      symbols.insert(symbol.name);
      return std::optional<SymInt>();
    });
  }

  bool is_met(const Assignment& sizes) const { return value_under(holds, sizes) != 0; }

  SymInt holds;
  std::set<std::string> symbols;
};

// Whether all demands can be met with `moved` as it is, by changing one other size for each that is
// not.
bool can_repair(const std::vector<Constraint>& constraints, const Assignment& bounds,
                const Assignment& sizes, const std::set<std::string>& moved, int& attempts) {
  const auto broken = std::ranges::find_if(constraints, [&](auto& d) { return !d.is_met(sizes); });
  if (broken == constraints.end()) return true;
  for (const std::string& name : broken->symbols) {
    Assignment changed = sizes;
    std::set<std::string> also_moved = moved;
    if (!also_moved.insert(name).second) continue;
    const int64_t least = std::max<int64_t>(bounds.at(name) - kMaxValuesTried, 0);
    for (int64_t& size = changed[name]; size > least; --size) {
      if (!broken->is_met(changed)) continue;
      if (--attempts < 0) return false;
      if (can_repair(constraints, bounds, changed, also_moved, attempts)) return true;
    }
  }
  return false;
}

bool can_vary(const std::string& name, const std::vector<Constraint>& constraints,
              const Assignment& bounds) {
  const int64_t bound = bounds.at(name);
  Assignment sizes = bounds;
  const auto is_met = [&](const Constraint& constraint) {
    return !constraint.symbols.contains(name) || constraint.is_met(sizes);
  };
  for (int64_t& size = sizes[name]; --size > std::max<int64_t>(bound - kMaxValuesTried, 0);) {
    if (std::ranges::all_of(constraints, is_met)) return true;
  }
  for (int64_t step = 1; step <= std::min(kMaxValuesRepaired, bound - 1); ++step) {
    for (const int64_t size : {bound - step, std::max<int64_t>(bound / (step + 1), 1)}) {
      sizes[name] = size;
      if (int attempts = kMaxRepairs; can_repair(constraints, bounds, sizes, {name}, attempts))
        return true;
    }
  }
  return false;
}

bool holds_if_all_are(const SymInt& size, const Constraint& constraint) {
  try {
    return substitute(constraint.holds, [&](const Symbol&) { return std::optional(size); }) == 1;
  } catch (const Error&) {
    return false;  // It would then divide by zero.
  }
}

class SizeInference {
 public:
  SizeInference(aten::Program& program, const std::vector<std::string>& varying)
      : source_{"", "", std::move(program)} {
    for (const std::string& input : varying) {
      const aten::TensorMeta& meta = source_.program.graph.tensors.at(input);
      for (size_t dim = 0; dim < meta.sizes.size(); ++dim) {
        const int64_t bound = meta.sizes[dim].formula.integer;
        sizes_.push_back({input, dim, bound, bound > 1 ? static_cast<int>(sizes_.size()) : kFixed});
      }
    }
  }

  aten::Program run() && {
    GraphPtr graph = translate();
    if (graph == nullptr) graph = fix_what_must_be();
    while (graph != nullptr && learn_from(*graph)) graph = translate();
    describe_inputs();
    return std::move(source_.program);
  }

 private:
  static constexpr int kFixed = -1;

  struct Size {
    std::string input;
    size_t dim;
    int64_t bound;
    int group;  // Sizes in one group are equal.
  };

  void describe_inputs() {
    aten::Program& program = source_.program;
    for (const auto& [input, dim, bound, group] : sizes_) {
      aten::TensorMeta& meta = program.graph.tensors.at(input);
      meta.sizes[dim] = {{.integer = bound}, bound};
      meta.strides[dim].hint = meta.strides[dim].formula.integer;
      if (group == kFixed) continue;
      const std::string name = fmt::format("size_{}", group);
      meta.sizes[dim].formula = {.kind = aten::Formula::Kind::kSymbol, .text = name};
      program.ranges[name] = {1, bound};
    }
  }

  // Null if that fails. The compiler's own translation reports why, should it fail again.
  GraphPtr translate() {
    describe_inputs();
    try {
      return aten::import_module({&source_, 1}, false).methods[0].graph;
    } catch (const Error&) {
      return nullptr;
    }
  }

  GraphPtr fix_what_must_be() {
    const std::vector<Size> free = sizes_;
    for (Size& size : sizes_) size.group = kFixed;
    GraphPtr graph = translate();
    for (size_t i = 0; i < sizes_.size() && graph != nullptr; ++i) {
      if (free[i].group == kFixed) continue;
      sizes_[i].group = free[i].group;
      if (GraphPtr freer = translate()) {
        graph = std::move(freer);
      } else {
        sizes_[i].group = kFixed;
      }
    }
    return graph;
  }

  void regroup(int from, int to) {
    for (Size& size : sizes_) size.group = size.group == from ? to : size.group;
  }

  // Returns whether anything changed.
  bool learn_from(const Graph& graph) {
    std::map<std::string, std::pair<SymInt, const Size*>> symbols;
    Assignment bounds;
    const auto& inputs = source_.program.inputs;
    for (const Size& size : sizes_) {
      if (size.group == kFixed) continue;
      const auto index = std::ranges::find(inputs, size.input, &aten::UserInput::value_name);
      const SymInt& symbol = graph.inputs()[index - inputs.begin()].shape()[size.dim];
      symbols[symbol.as_symbol()->name] = {symbol, &size};
      bounds[symbol.as_symbol()->name] = size.bound;
    }
    std::vector<Constraint> constraints;
    for (const Node& node : graph.nodes()) {
      if (node.is(kCheck) && node.get<SymInt>("holds").stage() == 0)
        constraints.emplace_back(node.get<SymInt>("holds"));
    }
    if (!std::ranges::all_of(constraints,
                             [&](auto& constraint) { return constraint.is_met(bounds); }))
      return false;  // The bounds cannot all be reached at once, so they prove nothing.

    bool has_changed = false;
    for (const Constraint& constraint : constraints) {
      const auto terms = constraint.holds.monomials();
      if (constraint.symbols.size() != 2 || terms.size() != 1 ||
          terms[0].factors[0]->kind != Atom::Kind::kEqual)
        continue;
      const auto& [first, a] = symbols.at(*constraint.symbols.begin());
      const Size* b = symbols.at(*constraint.symbols.rbegin()).second;
      if (a->group == b->group || a->bound != b->bound || !holds_if_all_are(first, constraint))
        continue;
      regroup(std::max(a->group, b->group), std::min(a->group, b->group));
      has_changed = true;
    }
    if (has_changed) return true;
    for (const auto& [name, entry] : symbols) {
      if (entry.second->group == kFixed || can_vary(name, constraints, bounds)) continue;
      regroup(entry.second->group, kFixed);
      has_changed = true;
    }
    return has_changed;
  }

  aten::MethodSource source_;
  std::vector<Size> sizes_;
};

}  // namespace

void infer_sizes(aten::Program& program, const std::vector<std::string>& varying) {
  if (!varying.empty()) program = SizeInference(program, varying).run();
}

}  // namespace rushlight::pte
