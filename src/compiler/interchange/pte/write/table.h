// The FlatBuffer of a .pte.
#pragma once

#include <map>

#include "compiler/interchange/pte/write/contents.h"

namespace rushlight::pte {

/// The file offsets of the data. The constants are segment 0, and the initial values segment 1.
struct DataLayout {
  std::vector<uint64_t> constants;
  std::vector<uint64_t> initial_values;
  std::vector<size_t> blobs;
  std::map<std::string, size_t> names;
  std::vector<std::pair<uint64_t, uint64_t>> segments;  ///< Offsets and sizes.
};

/// The table's size depends on the number of entries in `layout`, and not on their values.
std::vector<std::byte> table_of(const Contents& contents, const DataLayout& layout);

}  // namespace rushlight::pte
