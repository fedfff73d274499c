// Reads what torch.save writes: a zip of a pickle and the storages that it names.
#pragma once

#include <string>

#include "compiler/import/pt2/pickle.h"
#include "compiler/import/pt2/stored_tensor.h"
#include "support/zip.h"

namespace rushlight::pt2 {

class SavedObject {
 public:
  /// Throws Error.
  explicit SavedObject(const SharedBytes& bytes);

  const PickleValue& root() const { return pickle_.root(); }
  /// The tensor that a value under `root` describes. Throws Error if it is not a plain one.
  /// For a tensor subclass, `members` are the attributes that lead to a plain one inside it.
  aten::StoredTensor tensor(const PickleValue& value, std::span<const std::string> members = {});

 private:
  aten::StoredTensor rebuild(std::string_view function, const PickleValue& arguments, int depth);

  ZipArchive zip_;
  std::string folder_;
  Pickle pickle_;
  StoragePool storages_;
};

/// Throws Error if the archive under `folder` says that it is not little-endian.
void check_byte_order(const ZipArchive& zip, const std::string& folder);

}  // namespace rushlight::pt2
