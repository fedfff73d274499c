// The FlatBuffer of a .pte.
#pragma once

#include <map>

#include "compiler/interchange/pte/write/contents.h"

namespace rushlight::pte {

/// Where the data lies. The constants are segment 0, and the initial values segment 1.
struct Places {
  std::vector<uint64_t> constants;
  std::vector<uint64_t> initial_values;
  std::vector<size_t> blobs;
  std::map<std::string, size_t> names;
  std::vector<std::pair<uint64_t, uint64_t>> segments;  ///< Offsets and sizes.
};

/// Its size depends on how many places there are, and not on where they are.
std::vector<std::byte> table_of(const Contents& contents, const Places& places);

}  // namespace rushlight::pte
