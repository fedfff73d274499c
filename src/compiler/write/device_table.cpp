#include "compiler/write/device_table.h"

namespace rushlight {

std::vector<schema::Term> stored_terms(const Expression& terms) {
  std::vector<schema::Term> stored;
  for (const Term& term : terms) stored.push_back(std::bit_cast<schema::Term>(term));
  return stored;
}

uint32_t DeviceTable::memory(const Buffer& buffer, uint32_t method) {
  const uint32_t owner = buffer.space == Buffer::Space::kArena ? method : 0;
  const auto [entry, is_new] =
      positions_.try_emplace({buffer.space, buffer.block, owner}, memories_.size());
  if (is_new) {
    memories_.emplace_back(static_cast<schema::Space>(buffer.space),
                           static_cast<uint8_t>(buffer.storage), static_cast<uint8_t>(buffer.dtype),
                           buffer.block);
  }
  return entry->second;
}

void DeviceTable::add_transfer(bool is_upload, uint32_t tensor, uint32_t memory) {
  commands_.emplace_back(is_upload ? schema::Action::Upload : schema::Action::Download, tensor,
                         memory);
}

void DeviceTable::add_dispatch(const Dispatch& dispatch, size_t step,
                               const std::vector<uint32_t>& memories, RegisterFile& registers) {
  std::vector<flatbuffers::Offset<schema::Uniform>> uniforms;
  for (const Expression& uniform : dispatch.uniforms) {
    const std::vector<schema::Term> terms = stored_terms(uniform);
    uniforms.push_back(schema::CreateUniformDirect(out_, &terms));
  }
  const auto& [columns, rows, depth, batches] = dispatch.extent;
  const std::vector<int64_t> example = {columns.example(), rows.example(), depth.example(),
                                        batches.example()};
  const std::vector<uint32_t> extent = registers.of_all({columns, rows, depth, batches});
  const std::vector<uint32_t> parameters = registers.of_all(dispatch.parameters);
  const std::vector<uint32_t> sizes = registers.of_all(dispatch.sizes);
  commands_.emplace_back(schema::Action::Dispatch, static_cast<uint32_t>(dispatches_.size()), 0);
  dispatches_.push_back(schema::CreateDispatchDirect(
      out_, static_cast<uint32_t>(step), dispatch.shader, dispatch.paged_shader, &memories,
      &parameters, &uniforms, &sizes, static_cast<uint8_t>(dispatch.geometry), &extent, &example,
      rows.is_constant(), registers.of(dispatch.rounds)));
}

size_t DeviceTable::end_partition(uint32_t method) {
  partitions_.push_back(schema::CreatePartitionDirect(out_, method, &commands_, &dispatches_));
  commands_.clear();
  dispatches_.clear();
  return partitions_.size() - 1;
}

flatbuffers::Offset<schema::Device> DeviceTable::finish(const LoweredProgram& program) {
  if (partitions_.empty()) return {};
  std::vector<flatbuffers::Offset<schema::Shader>> shaders;
  for (const CompiledShader& shader : program.shaders) {
    std::vector<schema::Binding> bindings;
    bindings.reserve(shader.bindings.size());
    for (const auto& [storage, is_written, pages] : shader.bindings)
      bindings.emplace_back(static_cast<uint8_t>(storage), is_written, static_cast<uint8_t>(pages));
    shaders.push_back(schema::CreateShaderDirect(out_, &shader.code, &bindings));
  }
  return schema::CreateDeviceDirect(out_, std::string(program.backend).c_str(), &memories_,
                                    &shaders, &partitions_);
}

}  // namespace rushlight
