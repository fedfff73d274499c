#include "tasks/templates/objects.h"

#include "support/error.h"
#include "tasks/templates/builtins.h"

namespace rushlight::tasks::jinja {

const Value* Scope::find(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_.get()) {
    const auto found = scope->variables_.find(name);
    if (found != scope->variables_.end()) return &found->second;
    spend();
  }
  return nullptr;
}

void Scope::set(std::string_view name, const Value& value) {
  constexpr size_t kVariableBytes = 96;
  spend();
  if (variables_.insert_or_assign(name, value).second) memory_.grow(kVariableBytes);
}

class Namespaces::Namespace final : public Object {
 public:
  Value attribute(std::string_view name) override {
    const auto found = members_.find(name);
    // Jinja's sandbox hides what Python calls private.
    return found == members_.end() || name.starts_with('_') ? Value() : found->second;
  }
  void assign(std::string_view name, const Value& value) override {
    constexpr size_t kMemberBytes = 128;
    spend_on_bytes(name.size());
    if (members_.insert_or_assign(std::string(name), value).second)
      memory_.grow(kMemberBytes + name.size());
  }
  void clear() { members_.clear(); }

 private:
  std::map<std::string, Value, std::less<>> members_;
  Charge memory_;
};

Value Namespaces::call(const Arguments& arguments) {
  const Value members = dict_of(arguments);
  const std::shared_ptr<Namespace> made = made_.emplace_back(std::make_shared<Namespace>());
  for (size_t i = 0; i < members.length(); ++i)
    made->assign(members.items()[i].view(), members.values()[i]);
  return Value::of_object(made);
}

void Namespaces::clear() {
  for (const std::shared_ptr<Namespace>& each : made_) each->clear();
}

bool Loop::has_at_least(size_t count) {
  while (passed_.size() < count && tested_ < items_.length()) {
    const Value& item = items_.items()[tested_++];
    if (!test_(item)) continue;
    memory_.grow(2 * sizeof(void*));
    passed_.push_back(&item);
  }
  return passed_.size() >= count;
}

const Value* Loop::advance() { return has_at_least(index_ + 1) ? passed_[index_++] : nullptr; }

void Loop::finish() {
  items_ = {};
  test_ = nullptr;
}

Value Loop::attribute(std::string_view name) {
  if (!items_.is_defined()) fail("using a loop after its end is not supported");
  const auto number = [](size_t count) { return Value::of_integer(static_cast<int64_t>(count)); };
  if (name == "index") return number(index_);
  if (name == "index0") return number(index_ - 1);
  if (name == "first") return Value::of_boolean(index_ == 1);
  if (name == "last") return Value::of_boolean(!has_at_least(index_ + 1));
  if (name == "previtem") return index_ > 1 ? *passed_[index_ - 2] : Value();
  if (name == "nextitem") return has_at_least(index_ + 1) ? *passed_[index_] : Value();
  if (name == "depth") return number(1);
  if (name == "depth0") return number(0);
  if (name == "cycle" || name == "changed") fail("loop.{} is not supported", name);
  if (name != "length" && name != "revindex" && name != "revindex0") return {};
  has_at_least(SIZE_MAX);
  if (name == "length") return number(passed_.size());
  return number(passed_.size() - index_ + (name == "revindex" ? 1 : 0));
}

}  // namespace rushlight::tasks::jinja
