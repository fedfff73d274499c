target_sources(rushlight_compiler PRIVATE
  demands.cpp
  lower.cpp
  method_builder.cpp
  places.cpp
  weights.cpp)
