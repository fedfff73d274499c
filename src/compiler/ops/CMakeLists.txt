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
  reductions.cpp
  registry.cpp
  spatial.cpp
  views.cpp)
