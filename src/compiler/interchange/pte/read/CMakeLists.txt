target_sources(rushlight_compiler PRIVATE
  calls.cpp
  container.cpp
  delegates.cpp
  instructions.cpp
  reader.cpp
  sizes.cpp
  slots.cpp
  vulkan.cpp
  vulkan_ops.cpp
  xnnpack.cpp
  xnnpack_tensors.cpp)
