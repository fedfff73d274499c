#include "browser.h"

#include "linkage.h"

namespace rushlight::web {
namespace js {

// An object is a number that JavaScript gives it. Offsets and sizes are doubles, as they are there.
void* RUSHLIGHT_IMPORT(create_buffer)(uint32_t usage, double bytes);
void* RUSHLIGHT_IMPORT(create_texture)(bool has_quads, uint32_t width, uint32_t rows,
                                       uint32_t layers);
void* RUSHLIGHT_IMPORT(create_view)(void* texture);
void* RUSHLIGHT_IMPORT(create_pipeline)(const char* wgsl, size_t length);
void RUSHLIGHT_IMPORT(add_resource)(void* object, double offset, double bytes);
void* RUSHLIGHT_IMPORT(create_bind_group)(void* pipeline);
void RUSHLIGHT_IMPORT(release)(void* object);
void RUSHLIGHT_IMPORT(write_buffer)(void* buffer, const std::byte* from, size_t bytes);
void RUSHLIGHT_IMPORT(copy_buffer)(void* from, double from_offset, void* to, double to_offset,
                                   double bytes);
void RUSHLIGHT_IMPORT(copy_texture)(bool is_upload, void* buffer, double offset, uint32_t row_bytes,
                                    void* texture, uint32_t first_layer, uint32_t rows,
                                    uint32_t layers);
void RUSHLIGHT_IMPORT(clear_buffer)(void* buffer, double bytes);
void RUSHLIGHT_IMPORT(dispatch)(void* pipeline, void* bind_group, uint32_t x, uint32_t y);
void RUSHLIGHT_IMPORT(submit)();
void RUSHLIGHT_IMPORT(read_buffer)(void* buffer, std::byte* to, size_t bytes);

}  // namespace js

namespace {

using gpu::webgpu::Object;

Object owned(void* object) {
  return {object, [](void* each) { js::release(each); }};
}

class BrowserApi final : public gpu::webgpu::Api {
 public:
  Object create_buffer(uint32_t usage, int64_t bytes) override {
    return owned(js::create_buffer(usage, bytes));
  }
  Object create_texture(bool has_quads, uint32_t rows, uint32_t layers) override {
    return owned(js::create_texture(has_quads, gpu::kTextureWidth, rows, layers));
  }
  Object create_view(void* texture) override { return owned(js::create_view(texture)); }
  Object create_pipeline(std::string_view wgsl) override {
    return owned(js::create_pipeline(wgsl.data(), wgsl.size()));
  }
  Object create_bind_group(void* pipeline,
                           std::span<const gpu::webgpu::Resource> resources) override {
    for (const auto& [object, offset, bytes] : resources) js::add_resource(object, offset, bytes);
    return owned(js::create_bind_group(pipeline));
  }
  void write_buffer(void* buffer, std::span<const std::byte> bytes) override {
    js::write_buffer(buffer, bytes.data(), bytes.size());
  }

  void begin() override {}
  void copy_buffer(void* from, int64_t from_offset, void* to, int64_t to_offset,
                   int64_t bytes) override {
    js::copy_buffer(from, from_offset, to, to_offset, bytes);
  }
  void copy_texture(const gpu::webgpu::TextureCopy& copy) override {
    js::copy_texture(copy.is_upload, copy.buffer, copy.offset, copy.row_bytes, copy.texture,
                     copy.box.first_layer, copy.box.rows, copy.box.layers);
  }
  void clear_buffer(void* buffer, int64_t bytes) override { js::clear_buffer(buffer, bytes); }
  void dispatch(void* pipeline, void* bind_group, uint32_t x, uint32_t y) override {
    js::dispatch(pipeline, bind_group, x, y);
  }
  void submit() override { js::submit(); }
  void read_buffer(void* buffer, std::span<std::byte> bytes) override {
    js::read_buffer(buffer, bytes.data(), bytes.size());
  }
};

}  // namespace

std::unique_ptr<gpu::webgpu::Api> browser_api() { return std::make_unique<BrowserApi>(); }

}  // namespace rushlight::web
