// The parts of ExecuTorch's files that lie outside their FlatBuffers, and the numbers inside them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "format/expression.h"

namespace rushlight::executorch {

inline constexpr std::string_view kProgramMagic = "ET12";
inline constexpr std::string_view kXnnpackBackend = "XnnpackBackend";
inline constexpr std::string_view kVulkanBackend = "VulkanBackend";

/// Where the headers of a .pte and of a .ptd lie: after the root's offset and the magic.
inline constexpr size_t kHeaderStart = 8;

#pragma pack(push, 1)
struct ProgramHeader {
  std::array<char, 4> magic = {'e', 'h', '0', '0'};
  uint32_t length = sizeof(ProgramHeader);  ///< In old files, it ends before the last field.
  uint64_t table_size = 0;
  uint64_t segments_start = 0;
  uint64_t segments_size = 0;
};

struct DataFileHeader {
  std::array<char, 4> magic = {'F', 'H', '0', '1'};
  uint32_t length = sizeof(DataFileHeader);
  uint64_t table_start = 0;
  uint64_t table_size = 0;
  uint64_t segments_start = 0;
  uint64_t segments_size = 0;
};

/// Starts a delegate's blob.
struct BlobHeader {
  uint32_t zero = 0;
  std::array<char, 4> magic{};
  uint16_t length = sizeof(BlobHeader);
  uint32_t table_start = 0;
  uint32_t table_size = 0;
  uint32_t data_start = 0;
  uint64_t data_size = 0;
};
#pragma pack(pop)

/// c10's numbers.
inline constexpr std::array<std::pair<int, DType>, kDTypeCount> kDTypes = {{{0, DType::kU8},
                                                                            {1, DType::kI8},
                                                                            {2, DType::kI16},
                                                                            {3, DType::kI32},
                                                                            {4, DType::kI64},
                                                                            {5, DType::kF16},
                                                                            {6, DType::kF32},
                                                                            {7, DType::kF64},
                                                                            {11, DType::kBool},
                                                                            {15, DType::kBF16}}};

}  // namespace rushlight::executorch
