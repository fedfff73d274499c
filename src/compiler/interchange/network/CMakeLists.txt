target_sources(rushlight_compiler PRIVATE
  builder.cpp
  lift.cpp
  operators.cpp
  storage.cpp
  units.cpp
  weights.cpp)
