target_sources(rushlight_compiler PRIVATE cpu/backend.cpp cpu/choose.cpp)
add_subdirectory(gpu)
add_subdirectory(npu)
