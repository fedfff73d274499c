# The GPU executor and its drivers. It links to no driver: each is opened when a file needs it.
add_library(rushlight_gpu STATIC
  executor.cpp
  launch.cpp
  memories.cpp
  tiling.cpp
  vulkan/api.cpp
  vulkan/device.cpp
  vulkan/instance.cpp
  vulkan/memory.cpp
  vulkan/pipeline.cpp
  vulkan/pipeline_cache.cpp
  vulkan/recording.cpp)
rushlight_configure_runtime(rushlight_gpu)
target_link_libraries(rushlight_gpu
  PUBLIC rushlight_core rushlight_schema
  PRIVATE rushlight_vulkan_headers ${CMAKE_DL_LIBS})
