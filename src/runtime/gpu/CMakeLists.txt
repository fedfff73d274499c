# The GPU executor, and the part of the WebGPU driver that a browser needs too.
add_library(rushlight_gpu STATIC
  executor.cpp
  launch.cpp
  memories.cpp
  states.cpp
  tiling.cpp
  validate.cpp
  webgpu/driver.cpp
  webgpu/specialize.cpp)
rushlight_configure_runtime(rushlight_gpu SMALL)
target_link_libraries(rushlight_gpu PUBLIC rushlight_core rushlight_schema)
if(RUSHLIGHT_IS_WASM)
  return()
endif()

# For std::bad_alloc alone, which host_memory.h catches.
target_compile_options(rushlight_gpu PRIVATE -fexceptions)

# It links to no driver: each is opened when a file needs it.
target_sources(rushlight_gpu PRIVATE
  drivers.cpp
  vulkan/api.cpp
  vulkan/device.cpp
  vulkan/instance.cpp
  vulkan/memory.cpp
  vulkan/pipeline.cpp
  vulkan/pipeline_cache.cpp
  vulkan/recording.cpp
  webgpu/native/adapters.cpp
  webgpu/native/commands.cpp
  webgpu/native/device.cpp
  webgpu/native/library.cpp)
target_link_libraries(rushlight_gpu PRIVATE rushlight_vulkan_headers ${CMAKE_DL_LIBS})
# recording.cpp and pipeline.cpp each define a kAction.
rushlight_join(rushlight_gpu recording vulkan/recording.cpp)
rushlight_join(rushlight_gpu gpu .)
