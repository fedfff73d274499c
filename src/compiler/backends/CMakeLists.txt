target_sources(rushlight_compiler PRIVATE cpu/choose.cpp)
add_subdirectory(gpu)
add_subdirectory(npu)
