#include "tasks/grammar/shape.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

constexpr size_t kMaxShapes = 2048;
// How far into objects to look for a property that tells two branches apart.
constexpr int kMaxDiscriminatorDepth = 2;
constexpr size_t kStepsPerCopy = 16;

using Shapes = std::vector<Shape>;

class Expander {
 public:
  explicit Expander(Grammar& grammar) : grammar_(grammar) {}

  // Without `checks`, a oneOf counts as an anyOf, which can only add values.
  Shapes expand(const Conjunction& schemas, bool checks) {
    Shapes shapes(1);
    for (const Schema* schema : schemas) shapes = narrowed(std::move(shapes), *schema, checks);
    return shapes;
  }

 private:
  Shapes narrowed(Shapes shapes, const Schema& schema, bool checks) {
    grammar_.spend(kStepsPerCopy);
    for (Shape& shape : shapes) add_part(shape, schema);
    std::erase_if(shapes, [](const Shape& shape) { return shape.types == 0; });
    for (const Schema* part : schema.all_of) shapes = narrowed(std::move(shapes), *part, checks);
    for (const Schema::Choice& choice : schema.choices) {
      Shapes all;
      for (const Schema* branch : choice.branches) {
        for (const Shape& shape : shapes) count_copy(shape);
        const Shapes taken = narrowed(shapes, *branch, checks);
        if (checks && choice.is_exclusive && !are_disjoint(all, taken, 0)) {
          branch->source.reject(
              "\"oneOf\" is supported only where types, constants or a required property tell its "
              "branches apart; use \"anyOf\"");
        }
        all.insert(all.end(), taken.begin(), taken.end());
        if (all.size() > kMaxShapes)
          schema.source.reject(fmt::format("it has more than {} alternatives", kMaxShapes));
      }
      shapes = std::move(all);
    }
    return shapes;
  }

  void count_copy(const Constants& constants) {
    for (const auto& [text, type] : constants) grammar_.spend(kStepsPerCopy + text.size());
  }

  void count_copy(const Shape& shape) {
    grammar_.spend(kStepsPerCopy + shape.parts.size());
    if (shape.constants) count_copy(*shape.constants);
  }

  void add_part(Shape& shape, const Schema& schema) {
    count_copy(shape);
    if (std::ranges::count(shape.parts, &schema) > 0) return;
    shape.parts.push_back(&schema);
    shape.types &= schema.types;
    for (const Constants& constants : schema.enums) {
      count_copy(constants);
      if (!shape.constants) shape.constants = constants;
      std::erase_if(*shape.constants,
                    [&](const auto& entry) { return !constants.contains(entry.first); });
    }
    if (!shape.constants) return;
    std::erase_if(*shape.constants,
                  [&](const auto& entry) { return (entry.second & shape.types) == 0; });
    shape.types = 0;
    for (const auto& [text, type] : *shape.constants) shape.types |= type;
  }

  // True only if no value can fit both.
  bool are_disjoint(const Shapes& left, const Shapes& right, int depth) {
    return std::ranges::all_of(left, [&](const Shape& a) {
      return std::ranges::all_of(right, [&](const Shape& b) { return are_disjoint(a, b, depth); });
    });
  }

  bool are_disjoint(const Shape& a, const Shape& b, int depth) {
    grammar_.spend(1);
    const unsigned common = a.types & b.types;
    if (common == 0) return true;
    if (a.constants && b.constants) {
      grammar_.spend(a.constants->size());
      return std::ranges::none_of(
          *a.constants, [&](const auto& entry) { return b.constants->contains(entry.first); });
    }
    if (common != json_type::kObject || depth == kMaxDiscriminatorDepth) return false;
    for (const Shape* shape : {&a, &b}) {
      for (const Schema* part : shape->parts) {
        for (const std::string_view name : part->required) {
          grammar_.spend(a.parts.size() + b.parts.size());
          if (are_disjoint(expand(a.property(name), false), expand(b.property(name), false),
                           depth + 1))
            return true;
        }
      }
    }
    return false;
  }

  Grammar& grammar_;
};

}  // namespace

Conjunction Shape::item(size_t index) const {
  Conjunction result;
  for (const Schema* part : parts)
    result.push_back(index < part->prefix_items.size() ? part->prefix_items[index] : part->items);
  std::erase(result, nullptr);
  return result;
}

Conjunction Shape::property(std::string_view name) const {
  Conjunction result;
  for (const Schema* part : parts) {
    const auto found = part->properties.find(name);
    result.push_back(found != part->properties.end() ? found->second : part->additional_properties);
  }
  std::erase(result, nullptr);
  return result;
}

Conjunction Shape::all(const Schema* Schema::* keyword) const {
  Conjunction result;
  for (const Schema* part : parts) {
    if (part->*keyword != nullptr) result.push_back(part->*keyword);
  }
  return result;
}

CountRange Shape::range(CountRange Schema::* keyword) const {
  CountRange result;
  for (const Schema* part : parts) {
    result.least = std::max(result.least, (part->*keyword).least);
    result.most = std::min(result.most, (part->*keyword).most);
  }
  return result;
}

std::vector<Shape> shapes_of(const Conjunction& schemas, Grammar& grammar) {
  return Expander(grammar).expand(schemas, true);
}

}  // namespace rushlight::tasks
