target_sources(rushlight_compiler PRIVATE cpu/backend.cpp cpu/choose.cpp
  cpu/exact_halves.cpp)
add_subdirectory(delegate)
add_subdirectory(gpu)
add_subdirectory(npu)
add_subdirectory(plugin)
