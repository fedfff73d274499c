target_sources(rushlight_compiler PRIVATE
  rules.cpp
  writer.cpp)
