#include "compiler/import/aten/alias.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

Value scatter_back(const View& view, Value base, Value contents) {
  const Value positions =
      view.read(reshape(iota(base.graph(), product(base.shape())), base.shape()));
  return reshape(scatter(flatten(base), 0, flatten(positions), flatten(contents)), base.shape());
}

}  // namespace

View same_tensor() {
  return {[](Value base) { return base; }, [](Value, Value contents) { return contents; }};
}

Value Alias::read() {
  note_access(false);
  std::vector<Alias*> stale;
  for (Alias* alias = this; alias->version_ != root_->version_; alias = alias->base_) {
    stale.push_back(alias);
  }
  for (Alias* alias : std::views::reverse(stale)) {
    alias->contents_ = alias->view_.read(alias->base_->contents_);
    alias->version_ = root_->version_;
  }
  return contents_;
}

void Alias::write(Value contents) {
  if (contents == read()) return;
  if (!root_->read_only_reason_.empty()) fail("cannot write to {}", root_->read_only_reason_);
  // Even this view is read afresh, from the root: its elements may overlap, and reading the
  // updated base is what lets lowering do the write in place.
  for (Alias* alias = this; alias != root_; alias = alias->base_) {
    const Value base = alias->base_->contents_;
    contents = alias->view_.write ? alias->view_.write(base, contents)
                                  : scatter_back(alias->view_, base, contents);
  }
  root_->contents_ = contents;
  ++root_->version_;
  note_access(true);
}

void Alias::assign(Value contents) {
  const Value old = read();
  write(expand(cast(contents, old.dtype()), old.shape()));
}

void Alias::note_access(bool is_write) const {
  root_->accesses_.push_back({this, pool_->access_count_++, is_write});
}

bool Alias::derives_from(const Alias& other) const {
  const Alias* alias = this;
  while (alias != nullptr && alias != &other) alias = alias->base_;
  return alias != nullptr;
}

bool Alias::can_observe_aliasing(const Alias& origin, int64_t since) const {
  if (!was_written() && !origin.was_written()) return false;
  // Each has the origin's side, and then this tensor's.
  std::array<int64_t, 2> first_write = {INT64_MAX, INT64_MAX};
  std::array<int64_t, 2> last_read = {-1, -1};
  for (const Alias* root : {origin.root_, root_}) {
    for (const auto& [through, time, is_write] : root->accesses_) {
      if (time < since) continue;
      const size_t side = through->derives_from(*this) ? 1 : 0;
      if (is_write) {
        first_write[side] = std::min(first_write[side], time);
      } else {
        last_read[side] = std::max(last_read[side], time);
      }
    }
  }
  return first_write[0] < last_read[1] || first_write[1] < last_read[0];
}

Alias* AliasPool::fresh(Value contents) {
  Alias& alias = aliases_.emplace_back();
  alias.pool_ = this;
  alias.root_ = &alias;
  alias.contents_ = contents;
  return &alias;
}

Alias* AliasPool::view_of(Alias& base, View view) {
  Alias* alias = fresh(view.read(base.read()));
  alias->root_ = base.root_;
  alias->base_ = &base;
  alias->view_ = std::move(view);
  alias->version_ = base.root_->version_;
  return alias;
}

}  // namespace rushlight::aten
