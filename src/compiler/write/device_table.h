// The part of the FlatBuffer that the GPU executor reads.
#pragma once

#include <map>
#include <tuple>

#include "compiler/lower/lowered.h"
#include "compiler/write/registers.h"

namespace rushlight {

std::vector<schema::Term> stored_terms(const Expression& terms);

class DeviceTable {
 public:
  explicit DeviceTable(flatbuffers::FlatBufferBuilder& out) : out_(out) {}

  /// The device memory that holds a buffer of that method.
  uint32_t memory(const Buffer& buffer, uint32_t method);
  void add_transfer(bool is_upload, uint32_t tensor, uint32_t memory);
  void add_dispatch(const Dispatch& dispatch, size_t step, const std::vector<uint32_t>& memories,
                    RegisterFile& registers);
  /// Makes a partition of what has been added since the last, and returns its position.
  size_t end_partition(uint32_t method);
  /// Null if there is no partition.
  flatbuffers::Offset<schema::Device> finish(const LoweredProgram& program);

 private:
  flatbuffers::FlatBufferBuilder& out_;
  std::map<std::tuple<Buffer::Space, int, uint32_t>, uint32_t> positions_;
  std::vector<schema::DeviceMemory> memories_;
  std::vector<schema::Command> commands_;
  std::vector<flatbuffers::Offset<schema::Dispatch>> dispatches_;
  std::vector<flatbuffers::Offset<schema::Partition>> partitions_;
};

}  // namespace rushlight
