// The state of an evaluation that a template can hold on to.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tasks/templates/value.h"

namespace rushlight::tasks::jinja {

/// The variables of a loop's body, a macro or the whole template. Their names are the tree's.
class Scope {
 public:
  explicit Scope(std::shared_ptr<const Scope> outer) : outer_(std::move(outer)) {}

  /// Looks in the outer scopes too. Null if there is none.
  const Value* find(std::string_view name) const;
  void set(std::string_view name, const Value& value);

 private:
  std::shared_ptr<const Scope> outer_;
  std::map<std::string_view, Value> variables_;
  Charge memory_;
};

/// The function `namespace`. As namespaces can refer to each other in rings or in chains of any
/// length, it keeps all that it made, until `clear` empties them.
class Namespaces final : public Object {
 public:
  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override;
  void clear();

 private:
  class Namespace;
  std::vector<std::shared_ptr<Namespace>> made_;
};

/// The variable `loop`. As in Jinja, an item is tested only once something depends on it.
class Loop final : public Object {
 public:
  Loop(Value items, std::function<bool(const Value&)> test)
      : items_(std::move(items)), test_(std::move(test)) {}

  /// The next item that passes the test, or null.
  const Value* advance();
  /// Drops the items and the test, since the template may keep the loop beyond its end.
  void finish();
  Value attribute(std::string_view name) override;

 private:
  bool has_at_least(size_t count);

  Value items_;
  std::function<bool(const Value&)> test_;
  std::vector<const Value*> passed_;
  size_t tested_ = 0;
  size_t index_ = 0;  // The current item's, counted from 1.
  Charge memory_;
};

}  // namespace rushlight::tasks::jinja
