target_sources(rushlight_compiler PRIVATE
  attributes.cpp
  dtypes.cpp
  findings.cpp
  formula.cpp
  graph.cpp
  guards.cpp
  layout.cpp
  pickle.cpp
  python_syntax.cpp
  ranges.cpp
  reader.cpp
  sample_inputs.cpp
  saved_object.cpp
  signature.cpp
  source.cpp
  stored_tensor.cpp
  wrong_file.cpp)
