target_sources(rushlight_compiler PRIVATE
  constant.cpp
  graph.cpp
  interval.cpp
  op_def.cpp
  polynomial.cpp
  rewrite.cpp
  strided.cpp
  sym_int.cpp
  verify.cpp)
