#include "compiler/backends/gpu/generate.h"

#include <map>
#include <set>
#include <unordered_map>

#include "base/arithmetic.h"
#include "compiler/backends/gpu/kernels.h"
#include "compiler/backends/gpu/language.h"
#include "compiler/write/weight_stream.h"

namespace rushlight::gpu {
namespace {

// What several buffers may stand for: a weight or a state is one memory for all methods.
using MemoryKey = std::pair<const void*, int>;

MemoryKey key_of(const LoweredProgram& program, const Buffer& buffer) {
  if (buffer.space == Buffer::Space::kSegment) return {&program.weights, buffer.block};
  if (buffer.space == Buffer::Space::kState) return {&program.states, buffer.block};
  return {&buffer, 0};
}

// A state can grow only in a buffer.
bool grows(const LoweredProgram& program, const Buffer& buffer) {
  return buffer.space == Buffer::Space::kState && program.states[buffer.block].growing_dim;
}

// The most that a buffer is prepared for. A loose bound says nothing, so then the example decides.
int64_t planned_bytes(const LoweredProgram& program, const Buffer& buffer,
                      const Language& language) {
  if (buffer.space == Buffer::Space::kSegment) return stored_size(program.weights[buffer.block]);
  if (buffer.space == Buffer::Space::kState) {
    const int64_t growth = padded_size_of(buffer.dtype) / size_of(buffer.dtype);
    const int64_t whole = program.states[buffer.block].initial->byte_count() * growth;
    return grows(program, buffer) ? std::min(whole, language.max_buffer_bytes) : whole;
  }
  constexpr int64_t kTightBound = 2 * kSmallestPageBytes;
  const int64_t bound = buffer.bytes.range().max;
  return bound <= kTightBound ? bound : buffer.bytes.example();
}

int64_t pages_for(int64_t bytes) {
  return std::max<int64_t>(ceil_div(bytes, kSmallestPageBytes), 1);
}

// Every shader reads every storage, so each memory is decided alone and none is ever converted.
void choose_storage(Buffer& buffer, int64_t bytes, bool uses_textures, bool needs_words,
                    const Language& language) {
  const Storage texture = needs_words ? Storage::kWordTexture : Storage::kQuadTexture;
  if (uses_textures && bytes <= texture_capacity(texture)) {
    buffer.storage = texture;
    return;
  }
  const int64_t pages = pages_for(bytes);
  buffer.pages = buffer.max_pages = static_cast<int>(std::min<int64_t>(pages, UINT8_MAX));
  // Few enough that a shader with several such operands stays within the usual count of bindings.
  const int for_growth =
      static_cast<int>(std::min<int64_t>(language.max_buffer_bytes / kSmallestPageBytes, 4));
  if (buffer.bytes.range().max > pages * kSmallestPageBytes)
    buffer.max_pages = std::max(buffer.pages, for_growth);
}

struct Draft {
  const LoweredMethod* method;
  Dispatch* dispatch;
  const ShaderSource* source;
};

// Adds operands to `textures` until a shader binds few enough buffers. Those of a fixed size go
// first, since a texture cannot grow far, and among them the smallest.
void make_room(const LoweredProgram& program, const Draft& draft, const Language& language,
               std::set<MemoryKey>& textures) {
  std::multimap<std::pair<bool, int64_t>, MemoryKey> candidates;
  int64_t bound = 1;  // The fault.
  for (const int index : draft.dispatch->buffers) {
    const Buffer& buffer = draft.method->buffers[index];
    if (textures.contains(key_of(program, buffer))) continue;
    const int64_t bytes = planned_bytes(program, buffer, language);
    bound += pages_for(bytes);
    candidates.insert(
        {{!buffer.bytes.is_constant() || grows(program, buffer), bytes}, key_of(program, buffer)});
  }
  for (const auto& [rank, key] : candidates) {
    if (bound <= language.max_buffers) return;
    textures.insert(key);
    bound -= pages_for(rank.second);
  }
}

}  // namespace

void generate_shaders(LoweredProgram& program, const Language& language, bool uses_textures,
                      const ShaderObserver& observer) {
  std::unordered_map<std::string, ShaderSource> sources;
  std::vector<Draft> drafts;
  std::set<MemoryKey> needs_words;
  for (const LoweredMethod& method : program.methods) {
    for (const Statement& statement : method.statements) {
      const auto* step = std::get_if<Step>(&statement);
      if (step == nullptr || step->dispatch == nullptr) continue;
      ShaderBuilder builder(method, *step);
      ShaderSource source = generator_for(step->kernel)(builder);
      for (size_t i = 0; i < source.memories.size(); ++i) {
        // Not every API can read and write one texture of quads.
        const MemoryUse& use = source.memories[i];
        if (use.writes_words || (use.writes() && use.reads()))
          needs_words.insert(key_of(program, method.buffers[step->dispatch->buffers[i]]));
      }
      std::string key = fmt::format("{} {}", source.memories.size(), source.text);
      const auto entry = sources.try_emplace(std::move(key), std::move(source)).first;
      drafts.push_back({&method, step->dispatch.get(), &entry->second});
    }
  }

  std::set<MemoryKey> crowded_out;
  if (!uses_textures) {
    for (const Draft& draft : drafts) make_room(program, draft, language, crowded_out);
  }
  for (LoweredMethod& method : program.methods) {
    for (Buffer& buffer : method.buffers) {
      if (!buffer.is_on_device) continue;
      const MemoryKey key = key_of(program, buffer);
      const int64_t bytes = planned_bytes(program, buffer, language);
      choose_storage(buffer, bytes,
                     (uses_textures && !grows(program, buffer)) ||
                         bytes > language.max_buffer_bytes || crowded_out.contains(key),
                     needs_words.contains(key), language);
    }
  }

  std::map<std::pair<const ShaderSource*, std::vector<Binding>>, int> positions;
  const auto shader_of = [&](const Draft& draft, int Buffer::* pages) {
    std::vector<Binding> bindings;
    for (size_t i = 0; i < draft.dispatch->buffers.size(); ++i) {
      const Buffer& buffer = draft.method->buffers[draft.dispatch->buffers[i]];
      bindings.push_back({buffer.storage, draft.source->memories[i].writes(), buffer.*pages});
    }
    const auto [entry, is_new] =
        positions.try_emplace({draft.source, bindings}, program.shaders.size());
    if (is_new) {
      const std::string text = language.print(*draft.source, bindings);
      if (observer) observer(text);
      program.shaders.push_back({language.assemble(text), bindings});
    }
    return entry->second;
  };
  for (const Draft& draft : drafts) {
    draft.dispatch->shader = shader_of(draft, &Buffer::pages);
    draft.dispatch->paged_shader = shader_of(draft, &Buffer::max_pages);
  }
}

}  // namespace rushlight::gpu
