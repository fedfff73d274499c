target_sources(rushlight_compiler PRIVATE
  builder.cpp
  filters.cpp
  integer_weights.cpp
  lift.cpp
  operators.cpp
  storage.cpp
  units.cpp)
