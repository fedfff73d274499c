// The executor's driver on WebGPU. That cannot keep a buffer mapped or run commands twice, so the
// host's memories are its own and are copied, and a recording keeps only its bind groups.
#include <new>
#include <utility>

#include "runtime/gpu/webgpu/api.h"
#include "runtime/gpu/webgpu/specialize.h"

namespace rushlight::gpu::webgpu {
namespace {

struct Allocation final : Memory {
  Allocation(Usage its_usage, Storage storage, int64_t bytes)
      : Memory(storage, bytes), usage(its_usage) {}
  std::byte* mapped() const override { return on_host.get(); }

  Usage usage;
  std::unique_ptr<std::byte[]> on_host;
  Object object = no_object();
  Object view = no_object();
};

const Allocation& allocation_of(const Region& region) {
  return static_cast<const Allocation&>(*region.memory);
}

struct Kernel final : Pipeline {
  Object object = no_object();
  size_t binding_count = kFirstMemoryBinding;
};

const Kernel& kernel_of(const Command& command) {
  return static_cast<const Kernel&>(*command.pipeline);
}

class EncodedCommands final : public Recording {
 public:
  explicit EncodedCommands(Api& api) : api_(api) {}

  Status record(const CommandList& list) override {
    list_ = list;
    bind_groups_.clear();
    host_parts_.clear();
    for (const Region& region : list.regions) {
      if (region.memory->mapped() == nullptr) continue;
      auto part = std::ranges::find(host_parts_, region.memory, &Region::memory);
      if (part == host_parts_.end()) part = host_parts_.insert(part, {region.memory});
      part->bytes = std::max(part->bytes, region.offset + region.bytes);
    }
    for (const Command& command : list.commands) {
      if (command.kind == Command::Kind::kDispatch) bind_groups_.push_back(bind(command));
    }
    seconds_.resize(bind_groups_.size());
    return api_.check("record commands for the GPU");
  }

  Status run() override {
    if (list_.is_timed) RUSHLIGHT_TRY(api_.time_dispatches(seconds_));
    for (const Region& part : host_parts_) {
      if (allocation_of(part).usage != Usage::kDownload)
        api_.write_buffer(object_of(part), bytes_of(part));
    }
    api_.begin();
    auto group = bind_groups_.begin();
    for (const Command& command : list_.commands) {
      const Region* regions = &list_.regions[command.first_region];
      if (command.kind == Command::Kind::kCopy) copy(regions[0], regions[1]);
      if (command.kind == Command::Kind::kClear) clear(regions[0]);
      if (command.kind == Command::Kind::kDispatch)
        api_.dispatch(kernel_of(command).object.get(), (group++)->get(), command.groups_x,
                      command.groups_y);
    }
    api_.submit();
    for (const Region& part : host_parts_) {
      if (allocation_of(part).usage == Usage::kDownload)
        api_.read_buffer(object_of(part), bytes_of(part));
    }
    return api_.check("run on the GPU");
  }

  double seconds(size_t command) const override {
    const auto earlier = std::span(list_.commands).first(command);
    return seconds_[std::ranges::count(earlier, Command::Kind::kDispatch, &Command::kind)];
  }

 private:
  static void* object_of(const Region& region) { return allocation_of(region).object.get(); }
  static std::span<std::byte> bytes_of(const Region& part) {
    return {part.memory->mapped(), static_cast<size_t>(part.bytes)};
  }

  Object bind(const Command& command) {
    resources_.clear();
    const Kernel& kernel = kernel_of(command);
    for (const Region& region :
         std::span(&list_.regions[command.first_region], kernel.binding_count)) {
      void* view = allocation_of(region).view.get();
      resources_.push_back(view != nullptr
                               ? Resource{view}
                               : Resource{object_of(region), region.offset, region.bytes});
    }
    return api_.create_bind_group(kernel.object.get(), resources_);
  }

  void copy_texture(void* buffer, int64_t offset, const Region& texture, bool is_upload) {
    const auto pitch = static_cast<uint32_t>(row_bytes(texture.memory->storage()));
    for_each_box(texture, [&](const Box& box) {
      api_.copy_texture({buffer, offset + box.start, object_of(texture), pitch, box, is_upload});
    });
  }

  void copy(const Region& from, const Region& to) {
    if (from.memory->storage() != Storage::kBuffer)
      return copy_texture(object_of(to), to.offset, from, false);
    if (to.memory->storage() != Storage::kBuffer)
      return copy_texture(object_of(from), from.offset, to, true);
    api_.copy_buffer(object_of(from), from.offset, object_of(to), to.offset, from.bytes);
  }

  // No command clears a texture, but a new buffer holds zeros.
  void clear(const Region& whole) {
    if (whole.memory->storage() == Storage::kBuffer)
      return api_.clear_buffer(object_of(whole), whole.bytes);
    constexpr int64_t kPiece = layer_bytes(Storage::kQuadTexture);
    if (zeros_ == nullptr) zeros_ = api_.create_buffer(kCopySource, kPiece);
    for (int64_t done = 0; done < whole.bytes; done += kPiece)
      copy_texture(zeros_.get(), 0, {whole.memory, done, std::min(kPiece, whole.bytes - done)},
                   true);
  }

  Api& api_;
  CommandList list_;
  std::vector<Object> bind_groups_;
  std::vector<Region> host_parts_;  // Of each memory that the host sees, as far as it is used.
  std::vector<Resource> resources_;
  std::vector<double> seconds_;
  Object zeros_ = no_object();
};

uint32_t buffer_usage(Usage usage) {
  if (usage == Usage::kDownload) return kCopyTarget | kMapRead;
  if (usage == Usage::kParameters) return kCopyTarget | kUniform;
  return kCopyTarget | kCopySource | (usage == Usage::kDevice ? uint32_t{kStorage} : 0);
}

Limits limits_of(const Description& device) {
  const Capacity& most = device.capacity;
  return {.binding_bytes = std::min<int64_t>(most.binding_bytes, INT32_MAX),
          .buffer_bytes = most.buffer_bytes / 16 * 16,
          .groups = most.groups,
          .invocations = std::min(most.invocations, most.shared_bytes / kSharedBytesPerInvocation),
          .loop_iterations = device.may_be_lavapipe ? kLavapipeIterations : 0};
}

class WebGpuDriver final : public Driver {
 public:
  WebGpuDriver(std::unique_ptr<Api> api, Description device)
      : api_(std::move(api)), device_(std::move(device)), limits_(limits_of(device_)) {}

  const DeviceInfo& info() const override { return device_.info; }
  const Limits& limits() const override { return limits_; }
  bool is_asynchronous() const override { return device_.is_asynchronous; }

  Result<std::unique_ptr<Memory>> allocate(Usage usage, Storage storage, int64_t bytes) override {
    auto memory = std::make_unique<Allocation>(usage, storage, bytes);
    if (storage != Storage::kBuffer) {
      memory->object =
          api_->create_texture(storage == Storage::kQuadTexture, memory->rows(), memory->layers());
      memory->view = api_->create_view(memory->object.get());
    } else {
      memory->object = api_->create_buffer(buffer_usage(usage), bytes);
    }
    RUSHLIGHT_TRY(api_->check("allocate " + std::to_string(bytes) + " bytes"));
    if (usage == Usage::kDevice) return std::unique_ptr<Memory>(std::move(memory));
    if (std::in_range<ptrdiff_t>(bytes))
      memory->on_host.reset(new (std::nothrow) std::byte[static_cast<size_t>(bytes)]());
    if (memory->on_host != nullptr) return std::unique_ptr<Memory>(std::move(memory));
    return Status(ErrorCode::kOutOfMemory, "cannot allocate ", bytes, " bytes: out of memory");
  }

  Result<std::unique_ptr<Pipeline>> compile(const schema::Shader& shader,
                                            const Tile& tile) override {
    auto kernel = std::make_unique<Kernel>();
    int64_t buffers = 1;  // The fault.
    for (const schema::Binding& binding : span_of(shader.bindings())) {
      kernel->binding_count += binding.pages();
      if (static_cast<Storage>(binding.storage()) == Storage::kBuffer) buffers += binding.pages();
    }
    if (buffers > device_.capacity.storage_buffers) {
      return Status(ErrorCode::kUnsupported, "a shader needs ", buffers, " storage buffers, and ",
                    info().name, " allows ", device_.capacity.storage_buffers,
                    "; export the model with example inputs of this size");
    }
    const Result<std::string> text = specialize(
        {reinterpret_cast<const char*>(shader.code()->data()), shader.code()->size()}, tile);
    if (!text.ok()) return text.status();
    kernel->object = api_->create_pipeline(*text);
    RUSHLIGHT_TRY(api_->check("compile a shader"));
    return std::unique_ptr<Pipeline>(std::move(kernel));
  }

  Result<std::unique_ptr<Recording>> new_recording() override {
    return std::unique_ptr<Recording>(std::make_unique<EncodedCommands>(*api_));
  }

 private:
  std::unique_ptr<Api> api_;
  Description device_;
  Limits limits_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(std::unique_ptr<Api> api, Description description) {
  return std::make_unique<WebGpuDriver>(std::move(api), std::move(description));
}

}  // namespace rushlight::gpu::webgpu
