# What the compiler and the tasks share, and the runtime does without.
add_library(rushlight_support STATIC
  child_process.cpp
  json_parser.cpp
  json_value.cpp
  utf8.cpp)
rushlight_configure(rushlight_support)
target_link_libraries(rushlight_support PUBLIC fmt::fmt PRIVATE simdjson::simdjson)
