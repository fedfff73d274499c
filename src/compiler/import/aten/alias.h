// PyTorch's tensors share and mutate memory; the graph's values do neither. An alias bridges the
// two: it is a view of a storage whose contents are a value that each write replaces.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "compiler/ir/graph.h"

namespace rushlight::aten {

/// How a tensor derives from the one that it shares memory with.
struct View {
  std::function<Value(Value base)> read;
  /// The base once the view holds `contents`. If not given, the elements are scattered back to
  /// where `read` takes them from, which is slower but always right.
  std::function<Value(Value base, Value contents)> write;
};

/// The view that is the tensor itself.
View same_tensor();

class Alias {
 public:
  /// The tensor's contents after all writes so far.
  Value read();
  /// `contents` has the tensor's type. Throws Error if the storage is read-only.
  void write(Value contents);

  bool was_written() const { return root_->version_ > 0; }
  /// Refuses later writes to the storage. `reason` completes "cannot write to ...".
  void forbid_writes(std::string reason) { root_->read_only_reason_ = std::move(reason); }
  /// The tensor that owns the storage.
  Alias& root() const { return *root_; }

 private:
  friend class AliasPool;

  Alias* root_ = nullptr;
  Alias* base_ = nullptr;
  View view_;
  Value contents_;
  int version_ = 0;  // The root's counts writes; another's is the root's as of `contents_`.
  std::string read_only_reason_;
};

/// Owns aliases, which point at one another.
class AliasPool {
 public:
  Alias* fresh(Value contents);
  Alias* view_of(Alias& base, View view);

 private:
  std::deque<Alias> aliases_;
};

}  // namespace rushlight::aten
