#include "tasks/templates/budget.h"

#include <utility>

#include "support/error.h"

namespace rushlight::tasks::jinja {
namespace {

thread_local Budget* current_budget = nullptr;

}  // namespace

Budget::Budget(size_t steps) : max_steps_(steps), outer_(std::exchange(current_budget, this)) {}

Budget::~Budget() { current_budget = outer_; }

void Budget::spend(size_t steps) {
  if (steps > max_steps_ - steps_) fail("it takes more than {} steps", max_steps_);
  steps_ += steps;
}

void spend(size_t steps) {
  if (current_budget != nullptr) current_budget->spend(steps);
}

Charge::Charge(size_t bytes) : budget_(current_budget) { grow(bytes); }

Charge::Charge(Charge&& other) noexcept
    : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}

Charge& Charge::operator=(Charge&& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Charge::~Charge() {
  if (budget_ != nullptr) budget_->bytes_ -= bytes_;
}

void Charge::grow(size_t bytes) {
  if (budget_ == nullptr) return;
  if (bytes > kMaxMemoryBytes - budget_->bytes_)
    fail("it takes more than {} MiB of memory", kMaxMemoryBytes >> 20);
  budget_->bytes_ += bytes;
  bytes_ += bytes;
}

}  // namespace rushlight::tasks::jinja
