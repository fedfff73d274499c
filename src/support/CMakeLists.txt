# What the compiler, the tasks and the program share, and the runtime does without.
add_library(rushlight_support STATIC
  atomic_file.cpp
  bytes.cpp
  file_stamps.cpp
  json_parser.cpp
  json_value.cpp
  tensors.cpp
  utf8.cpp)
rushlight_configure(rushlight_support)
target_link_libraries(rushlight_support
  PUBLIC rushlight_os_tools rushlight_runtime fmt::fmt
  PRIVATE rushlight_utf8proc simdjson::simdjson)
rushlight_join(rushlight_support support .)

# Apart, because libarchive brings a dozen more libraries, which the tasks do without.
add_library(rushlight_zip STATIC zip.cpp)
rushlight_configure(rushlight_zip)
target_link_libraries(rushlight_zip PUBLIC rushlight_support PRIVATE rushlight_deflate LibArchive::LibArchive)
