target_sources(rushlight_compiler PRIVATE
  memory.cpp
  packing.cpp)
