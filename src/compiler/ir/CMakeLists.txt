target_sources(rushlight_compiler PRIVATE
  constant.cpp
  graph.cpp
  interval.cpp
  nibbles.cpp
  op_def.cpp
  polynomial.cpp
  rewrite.cpp
  rows.cpp
  source_location.cpp
  strided.cpp
  sym_int.cpp
  widened.cpp)
