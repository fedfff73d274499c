add_library(rushlight_compiler STATIC
  import/zip.cpp
  write/atomic_file.cpp
  source_location.cpp)
add_library(rushlight::compiler ALIAS rushlight_compiler)
rushlight_configure(rushlight_compiler)
target_link_libraries(rushlight_compiler
  PUBLIC rushlight_runtime
  PRIVATE rushlight_schema fmt::fmt simdjson::simdjson LibArchive::LibArchive)

add_subdirectory(import/pt2)
