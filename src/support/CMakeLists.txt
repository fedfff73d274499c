# What the compiler, the tasks and the program share, and the runtime does without.
add_library(rushlight_support STATIC
  atomic_file.cpp
  bytes.cpp
  file_stamps.cpp
  json_parser.cpp
  json_value.cpp
  tensors.cpp
  utf8.cpp
  zip.cpp)
rushlight_configure(rushlight_support)
target_link_libraries(rushlight_support
  PUBLIC rushlight_os_tools rushlight_runtime fmt::fmt
  PRIVATE rushlight_deflate rushlight_utf8proc LibArchive::LibArchive simdjson::simdjson)
rushlight_join(rushlight_support support .)
