// PyTorch's tensors share and mutate memory; the graph's values do neither. An alias bridges the
// two: it is a view of a storage whose contents are a value that each write replaces.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace rushlight::aten {

/// How a tensor derives from the one that it shares memory with.
struct View {
  std::function<Value(Value base)> read;
  /// Returns the base after `contents` is written through the view. If null, the elements are
  /// scattered back to where `read` takes them from, which is slower but always right.
  std::function<Value(Value base, Value contents)> write;
};

/// The view that is the tensor itself.
View same_tensor();

class AliasPool;

class Alias {
 public:
  /// The tensor's contents after all writes so far.
  Value read();
  /// `contents` has the tensor's type. Throws Error if the storage is read-only.
  void write(Value contents);
  /// Like `write`, but first converts and broadcasts `contents` to the tensor's type.
  void assign(Value contents);

  bool was_written() const { return root_->version_ > 0; }
  /// Refuses later writes to the storage. `reason` completes "cannot write to ...".
  void forbid_writes(std::string reason) { root_->read_only_reason_ = std::move(reason); }
  /// The tensor that owns the storage.
  Alias& root() const { return *root_; }
  /// Whether the program could tell if this tensor aliases `origin`: after the pool's first `since`
  /// accesses, one of the two (or a view of it) was written, and the other was then read.
  bool can_observe_aliasing(const Alias& origin, int64_t since) const;

 private:
  friend class AliasPool;

  struct Access {
    const Alias* through;
    int64_t time;
    bool is_write;
  };

  void note_access(bool is_write) const;
  bool derives_from(const Alias& other) const;

  AliasPool* pool_ = nullptr;
  Alias* root_ = nullptr;
  Alias* base_ = nullptr;
  View view_;
  Value contents_;
  int version_ = 0;  // The root's counts writes; another's is the root's as of `contents_`.
  std::string read_only_reason_;
  std::vector<Access> accesses_;  // The root has those of all its views.
};

/// Owns aliases, which point at one another.
class AliasPool {
 public:
  Alias* fresh(Value contents);
  Alias* view_of(Alias& base, View view);
  /// How many reads and writes there have been.
  int64_t access_count() const { return access_count_; }

 private:
  friend class Alias;

  std::deque<Alias> aliases_;
  int64_t access_count_ = 0;
};

}  // namespace rushlight::aten
