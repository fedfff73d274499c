// The little that the executor needs of a graphics API. Whatever a driver makes must be destroyed
// before the driver is.
#pragma once

#include <memory>
#include <span>

#include "base/arithmetic.h"
#include "format/gpu.h"
#include "format/schema.h"
#include "rushlight/gpu.h"

namespace rushlight::gpu {

struct Limits {
  int64_t binding_bytes = 0;
  int64_t buffer_bytes = INT64_MAX;
  int64_t groups = 0;  ///< Along one dimension of a dispatch.
  int64_t invocations = 0;
  int64_t loop_iterations = 0;  ///< After so many, an invocation's loops end early. 0 for no limit.
};

/// What a shader's largest workgroup arrays take for each invocation.
inline constexpr int64_t kSharedBytesPerInvocation = 32;
/// Mesa's software driver does not report this limit, or that a shader has reached it.
inline constexpr int64_t kLavapipeIterations = 65'535;

inline constexpr std::string_view kOutOfDeviceMemory =
    "out of GPU memory; use smaller inputs, or compile with --quantize";
inline constexpr std::string_view kDeviceLost =
    "the GPU was lost, as happens when its driver resets it; load the model again";

inline bool is_lavapipe(const DeviceInfo& device) { return device.name.starts_with("llvmpipe"); }

/// Whether the host or the device writes a memory, and which reads it.
enum class Usage : uint8_t {
  kDevice,
  kUpload,
  kDownload,
  kParameters,
};

/// Every offset into parameters, or into what is uploaded or downloaded, is a multiple of this.
inline constexpr int64_t kOffsetAlignment = 256;

class Memory {
 public:
  Memory(Storage storage, int64_t bytes) : storage_(storage), bytes_(bytes) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  Storage storage() const { return storage_; }
  int64_t bytes() const { return bytes_; }
  // The extent of a texture.
  uint32_t rows() const {
    return static_cast<uint32_t>(std::min(bytes_ / row_bytes(storage_), kTextureHeight));
  }
  uint32_t layers() const { return static_cast<uint32_t>(ceil_div(bytes_, layer_bytes(storage_))); }
  /// Null if its usage is kDevice.
  virtual std::byte* mapped() const = 0;

 private:
  Storage storage_;
  int64_t bytes_;
};

class Pipeline {
 public:
  virtual ~Pipeline() = default;
};

/// A part of a memory. In a texture it starts at a layer and covers whole rows.
struct Region {
  const Memory* memory = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;

  bool operator==(const Region&) const = default;
};

/// Some whole rows of each of some layers of a texture.
struct Box {
  int64_t start = 0;  ///< In bytes, from the start of the region that it is part of.
  uint32_t first_layer = 0;
  uint32_t layers = 0;
  uint32_t rows = 0;
};

/// Visits the whole layers of a texture's region, and then the rows that are left.
void for_each_box(const Region& region, const auto& visit) {
  const Storage storage = region.memory->storage();
  const auto add = [&](int64_t start, int64_t layers, int64_t rows) {
    if (layers == 0 || rows == 0) return;
    visit(Box{start, static_cast<uint32_t>((region.offset + start) / layer_bytes(storage)),
              static_cast<uint32_t>(layers), static_cast<uint32_t>(rows)});
  };
  const int64_t rest = region.bytes % layer_bytes(storage);
  add(0, region.bytes / layer_bytes(storage), kTextureHeight);
  add(region.bytes - rest, 1, rest / row_bytes(storage));
}

/// Each command sees all that those before it did.
struct Command {
  enum class Kind : uint8_t {
    kDispatch,  ///< Its regions are the pipeline's bindings.
    kCopy,      ///< From the first region to the second. At most one is in a texture.
    kClear,     ///< Sets a whole memory to zeros.
  };

  Kind kind = Kind::kDispatch;
  uint32_t first_region = 0;
  const Pipeline* pipeline = nullptr;
  uint32_t groups_x = 0;
  uint32_t groups_y = 0;
  uint32_t step = 0;  ///< The step of the method that a dispatch's time is reported for.

  bool operator==(const Command&) const = default;
};

struct CommandList {
  std::vector<Command> commands;
  std::vector<Region> regions;
  bool is_timed = false;

  bool operator==(const CommandList&) const = default;

  void clear() {
    commands.clear();
    regions.clear();
  }
  void add(Command::Kind kind, std::initializer_list<Region> operands) {
    // In this order, a failed allocation leaves no command without its regions.
    regions.insert(regions.end(), operands);
    commands.push_back({kind, static_cast<uint32_t>(regions.size() - operands.size())});
  }
  void add_copy(const Region& from, const Region& to) { add(Command::Kind::kCopy, {from, to}); }
  void add_clear(const Memory& all) { add(Command::Kind::kClear, {{&all, 0, all.bytes()}}); }
};

/// Commands that can be run many times.
class Recording {
 public:
  virtual ~Recording() = default;

  /// Replaces what was recorded before.
  virtual Status record(const CommandList& list) = 0;
  /// One submission. Unless the driver is asynchronous, it returns when the host can see the
  /// results.
  virtual Status run() = 0;
  /// How long the device took for a command of a timed list in the latest run.
  virtual double seconds(size_t command) const = 0;
};

class Driver {
 public:
  virtual ~Driver() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual const Limits& limits() const = 0;
  /// If so, whoever made it knows how to wait for the results, and for any failure.
  virtual bool is_asynchronous() const { return false; }

  /// `bytes` is a positive multiple of 16, and of a row for a texture.
  virtual Result<std::unique_ptr<Memory>> allocate(Usage usage, Storage storage, int64_t bytes) = 0;
  virtual Result<std::unique_ptr<Pipeline>> compile(const schema::Shader& shader,
                                                    const Tile& tile) = 0;
  virtual Result<std::unique_ptr<Recording>> new_recording() = 0;

  // A driver may keep the pipelines that are compiled between these two on disk, under `key`.
  virtual void open_cache(uint64_t /*key*/) {}
  virtual void save_cache() {}
};

}  // namespace rushlight::gpu
