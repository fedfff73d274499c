target_sources(rushlight_compiler PRIVATE
  demands.cpp
  growth.cpp
  lower.cpp
  method_builder.cpp
  places.cpp
  weights.cpp)
