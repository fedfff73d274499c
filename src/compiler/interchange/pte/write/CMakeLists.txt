target_sources(rushlight_compiler PRIVATE
  assembler.cpp
  exact.cpp
  kernels.cpp
  legalize.cpp
  method.cpp
  nan_guards.cpp
  spell_out.cpp
  structure.cpp
  table.cpp
  writer.cpp
  xnnpack_blob.cpp
  xnnpack_rules.cpp)
