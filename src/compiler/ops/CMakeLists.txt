target_sources(rushlight_compiler PRIVATE
  assembly.cpp
  attention.cpp
  control.cpp
  elementwise.cpp
  epilogue.cpp
  expression_builder.cpp
  indexing.cpp
  matrix.cpp
  normalization.cpp
  ordering.cpp
  random.cpp
  reductions.cpp
  registry.cpp
  spatial.cpp
  views.cpp)
