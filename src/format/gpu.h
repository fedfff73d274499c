// What generated shaders and the runtime that dispatches them agree on, whatever the driver.
// The numbers are stored in files.
#pragma once

#include <algorithm>
#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight::gpu {

/// Device memory is a run of 32-bit words in one of these forms. A shader reads any of them by
/// position, so a view is an offset and strides in a texture too, and nothing is ever converted.
enum class Storage : uint8_t {
  kBuffer,
  kWordTexture,  ///< One word in each texel.
  kQuadTexture,  ///< Four. It can only be written four aligned words at a time.
};

constexpr int64_t texel_bytes(Storage storage) { return storage == Storage::kQuadTexture ? 16 : 4; }

// A texture's texels fill rows, and its rows fill layers. Every device allows this many of each.
// Rows are short so that a square tile of the texture cache holds elements that are read together.
inline constexpr int64_t kTextureWidth = 64;
inline constexpr int64_t kTextureHeight = 4096;
inline constexpr int64_t kTextureLayers = 256;

constexpr int64_t row_bytes(Storage storage) { return kTextureWidth * texel_bytes(storage); }
constexpr int64_t layer_bytes(Storage storage) { return kTextureHeight * row_bytes(storage); }
constexpr int64_t texture_capacity(Storage storage) {
  return kTextureLayers * layer_bytes(storage);
}

/// Every device binds this much of a buffer at once. A larger one is bound as several pages.
inline constexpr int64_t kSmallestPageBytes = int64_t{128} << 20;

/// The bytes of an element that shaders may write. Narrow ones are padded with zero bits, since
/// invocations cannot share a word. Weights are only read, and stay as they are in the file.
constexpr int64_t padded_size_of(DType dtype) { return std::max<int64_t>(size_of(dtype), 4); }

/// How a dispatch's extent is shared among workgroups. The runtime picks the tile.
enum class Geometry : uint8_t {
  kElements,  ///< An invocation for each of the `columns`.
  kLines,     ///< For each of `columns` times `rows`, LANES_Z invocations that share its `depth`.
  /// For each of the `batches`, an invocation has ROWS `rows` and 4 * QUADS `columns`, and LANES_Z
  /// invocations share their `depth`.
  kProduct,
};

template <class Number>
struct Extent {
  Number columns = 1;
  Number rows = 1;
  Number depth = 1;  ///< The iterations of the longest loop, if one invocation ran all of it.
  Number batches = 1;
};

/// A SPIR-V shader's specialization constants, in order of their numbers.
///
/// WGSL cannot size a function's arrays or unroll its loops by such constants, so the runtime edits
/// the text. It defines each as a `const` in capitals. The lines between `#repeat NAME FACTOR...`
/// and `#end` are repeated, with `let NAME` counting from 0. A factor is a number, ROWS or QUADS.
struct Tile {
  uint32_t invocations = 1;  ///< The product of the lanes.
  uint32_t lanes_x = 1;
  uint32_t lanes_y = 1;
  uint32_t lanes_z = 1;
  uint32_t rows = 1;
  uint32_t quads = 1;
  uint32_t page_shift = 0;  ///< A page holds 2 to this power of words.
  uint32_t checks_loops = 0;

  auto operator<=>(const Tile&) const = default;
};

// Bindings: the parameters, the fault, then the dispatch's memories.
inline constexpr uint32_t kFirstMemoryBinding = 2;

/// After this come two words for each uniform, then one for each parameter.
struct ParameterHeader {
  uint32_t step = 0;
  uint32_t round = 0;
  uint32_t groups = 0;  ///< The grid is folded into two dimensions, so it may hold more.
  uint32_t two = 2;     ///< A loop bound that no compiler can see through.
};
inline constexpr uint32_t kMaxParameters = 512;

/// The first thing that went wrong in a submission.
struct Fault {
  enum Kind : uint32_t { kNone, kIndex, kDivisionByZero, kLoopCut };

  Kind kind = kNone;
  uint32_t step = 0;
  int64_t index = 0;
  int32_t dim = 0;
  int32_t size = 0;
  int64_t is_claimed = 0;  ///< For WGSL, which has no compare-and-swap that always succeeds.
};

}  // namespace rushlight::gpu
