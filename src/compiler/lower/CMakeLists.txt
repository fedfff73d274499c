target_sources(rushlight_compiler PRIVATE
  backend.cpp
  cpu/choose.cpp
  demands.cpp
  lower.cpp
  method_builder.cpp
  places.cpp
  weights.cpp)

add_subdirectory(gpu)
add_subdirectory(npu)
