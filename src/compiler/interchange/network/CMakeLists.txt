target_sources(rushlight_compiler PRIVATE
  builder.cpp
  fused_ops.cpp
  lift.cpp
  operators.cpp
  storage.cpp
  weights.cpp)
