target_sources(rushlight_text PRIVATE
  affix_format.cpp
  budget.cpp
  chat_template.cpp
  evaluator.cpp
  filters.cpp
  functions.cpp
  methods.cpp
  objects.cpp
  operators.cpp
  predicates.cpp
  printing.cpp
  sequence_filters.cpp
  text.cpp
  tree.cpp
  turn_samples.cpp
  value.cpp)
