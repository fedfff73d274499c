#pragma once

#include "tasks/grammar/characters.h"
#include "tasks/grammar/shape.h"

namespace rushlight::tasks {

/// Adds to a grammar the JSON texts that fit schemas. Call `finish` before matching any.
class JsonGrammar {
 public:
  struct Property {
    std::string_view name;
    bool is_required;
  };

  explicit JsonGrammar(Grammar& grammar);

  /// The values of these types that fit.
  Expr value(Conjunction schemas, unsigned types = json_type::kAny);
  /// The strings that fit, without quotes or escapes. The result is regular.
  Expr raw_strings(const Conjunction& schemas);
  /// Those that an object of this shape may have by name, in the order in which they are written.
  std::vector<Property> properties_of(const Shape& shape);
  /// Defines the rules that `value` returned.
  void finish();

 private:
  struct Pending {
    Expr rule;
    Conjunction schemas;
    unsigned types;
  };

  Expr of_shape(const Shape& shape, unsigned types);
  Expr constants(const Shape& shape, unsigned types);
  Expr number(const Shape& shape);
  Expr characters(const Shape& shape, Escaping escaping);
  Expr keys(const Shape& shape);
  Expr array(const Shape& shape);
  Expr object(const Shape& shape);
  Expr bracketed(std::string_view brackets, Expr content, bool may_be_empty);

  Grammar& grammar_;
  Expr quote_, gap_, comma_, colon_, character_;
  std::map<std::pair<Conjunction, unsigned>, Expr> rules_;
  std::deque<Pending> pending_;
};

}  // namespace rushlight::tasks
