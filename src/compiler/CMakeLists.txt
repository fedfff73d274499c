add_library(rushlight_compiler STATIC
  comparison.cpp
  compile.cpp
  product.cpp
  simplified.cpp
  source_location.cpp
  sources.cpp
  verify.cpp)
add_library(rushlight::compiler ALIAS rushlight_compiler)
rushlight_configure(rushlight_compiler)
target_link_libraries(rushlight_compiler
  PUBLIC rushlight_runtime
  PRIVATE rushlight_foreign_schemas rushlight_glslang rushlight_schema rushlight_support)

add_subdirectory(import/aten)
add_subdirectory(import/pt2)
add_subdirectory(import/pte)
add_subdirectory(ir)
add_subdirectory(lower)
add_subdirectory(network)
add_subdirectory(ops)
add_subdirectory(partition)
add_subdirectory(passes)
add_subdirectory(plan)
add_subdirectory(quantize)
add_subdirectory(schemas)
add_subdirectory(text)
add_subdirectory(write)
rushlight_join_by_folder(rushlight_compiler)
