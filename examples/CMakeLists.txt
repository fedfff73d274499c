add_executable(read_digits digits/read_digits.cpp)
rushlight_configure(read_digits)
target_link_libraries(read_digits PRIVATE rushlight::runtime)

# embed/ and keywords/ are projects of their own. This target only shows their files to the linters.
add_library(other_examples OBJECT EXCLUDE_FROM_ALL
  embed/classify.cpp embed/compile.cpp keywords/board.cpp keywords/main.cpp)
rushlight_configure(other_examples)
target_compile_definitions(other_examples PRIVATE ARENA_BYTES=1 MODEL_FOLDER="")

# The same for plugin/, with the headers of Python's OpenVINO package.
if(TARGET rushlight_native)
  get_directory_property(packages DIRECTORY ${PROJECT_SOURCE_DIR}/python DEFINITION Python_SITELIB)
  add_library(plugin_example OBJECT EXCLUDE_FROM_ALL plugin/openvino_plugin.cpp)
  rushlight_configure(plugin_example)
  target_include_directories(plugin_example SYSTEM PRIVATE ${packages}/openvino/include)
endif()
