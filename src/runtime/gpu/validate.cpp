#include "runtime/gpu/validate.h"

#include <algorithm>

#include "format/gpu.h"
#include "runtime/kernel.h"
#include "runtime/validate.h"

namespace rushlight::gpu {
namespace {

class PartitionValidator {
 public:
  PartitionValidator(const schema::Program& program, const schema::Method& method)
      : program_(program), method_(method) {}

  bool valid(const schema::Partition& partition) const {
    const auto is_valid = [&](const schema::Command& command) {
      if (command.action() == schema::Action::Dispatch)
        return command.a() < partition.dispatches()->size();
      return command.a() < tensors() && command.b() < device_memories() &&
             method_.tensors()->Get(command.a())->layout() == 0 &&
             (command.action() == schema::Action::Upload ||
              (command.action() == schema::Action::Download && is_writable(method_, command.a())));
    };
    return std::all_of(partition.dispatches()->begin(), partition.dispatches()->end(),
                       [&](const schema::Dispatch* dispatch) { return valid(*dispatch); }) &&
           std::ranges::all_of(span_of(partition.commands()), is_valid);
  }

 private:
  size_t registers() const { return method_.registers()->size(); }
  size_t tensors() const { return method_.tensors()->size(); }
  size_t device_memories() const { return program_.device()->memories()->size(); }

  const schema::DeviceMemory& device_memory(uint32_t index) const {
    return *program_.device()->memories()->Get(index);
  }

  bool valid(const schema::Uniform& uniform, size_t size_count) const {
    return is_aligned(uniform.terms()) && uniform.terms()->size() > 0 &&
           is_well_formed(terms_of(uniform.terms()), {}, size_count);
  }

  bool binds(uint32_t shader, const flatbuffers::Vector<uint32_t>* memories) const {
    const auto& shaders = *program_.device()->shaders();
    const auto suits_binding = [&](uint32_t index, const schema::Binding& binding) {
      return device_memory(index).storage() == binding.storage() && binding.pages() > 0 &&
             (!binding.is_written() || device_memory(index).space() != schema::Space::Weight);
    };
    return shader < shaders.size() && all_below(memories, device_memories()) &&
           std::ranges::equal(span_of(memories), span_of(shaders[shader]->bindings()),
                              suits_binding);
  }

  bool valid(const schema::Dispatch& dispatch) const {
    for (const schema::Uniform* uniform : *dispatch.uniforms()) {
      if (!valid(*uniform, dispatch.sizes()->size())) return false;
    }
    constexpr size_t kExtents = sizeof(Extent<char>);
    return is_aligned(dispatch.example()) && binds(dispatch.shader(), dispatch.memories()) &&
           binds(dispatch.paged_shader(), dispatch.memories()) &&
           dispatch.step() < method_.steps()->size() && dispatch.rounds() < registers() &&
           dispatch.geometry() <= static_cast<uint8_t>(Geometry::kProduct) &&
           dispatch.extent()->size() == kExtents && dispatch.example()->size() == kExtents &&
           dispatch.sizes()->size() <= kMaxIntegers &&
           dispatch.parameters()->size() + 2 * dispatch.uniforms()->size() <= kMaxParameters &&
           all_below(dispatch.parameters(), registers()) &&
           all_below(dispatch.sizes(), registers()) && all_below(dispatch.extent(), registers());
  }

  const schema::Program& program_;
  const schema::Method& method_;
};

}  // namespace

Status validate(const schema::Program& program) {
  const schema::Device& device = *program.device();
  for (const schema::DeviceMemory& memory : span_of(device.memories())) {
    const bool has_block =
        memory.space() == schema::Space::Arena ||
        (memory.space() == schema::Space::Weight && memory.block() < program.segments()->size()) ||
        (memory.space() == schema::Space::State && memory.block() < program.states()->size());
    if (!has_block || memory.dtype() >= kDTypeCount ||
        memory.storage() > static_cast<uint8_t>(Storage::kQuadTexture)) {
      return damaged("a device memory");
    }
  }
  for (const schema::Partition* partition : *device.partitions()) {
    if (partition->method() >= program.methods()->size() ||
        !PartitionValidator(program, *program.methods()->Get(partition->method()))
             .valid(*partition)) {
      return damaged("a partition");
    }
  }
  return {};
}

}  // namespace rushlight::gpu
