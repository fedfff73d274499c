# The shader sources become one table of strings.
file(GLOB shaders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/shaders shaders/*/*.shader)
set(table ${PROJECT_BINARY_DIR}/generated/shader_files.cpp)
set(rows "")
foreach(name IN LISTS shaders)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shaders/${name})
  file(READ shaders/${name} text)
  string(APPEND rows "    {\"${name}\", R\"shader(${text})shader\"},\n")
endforeach()
file(WRITE ${table}.new "#include \"compiler/backends/gpu/definitions.h\"

std::span<const rushlight::gpu::ShaderFile> rushlight::gpu::shader_files() {
  static constexpr ShaderFile kFiles[] = {
${rows}  };
  return kFiles;
}
")
file(COPY_FILE ${table}.new ${table} ONLY_IF_DIFFERENT)

target_sources(rushlight_compiler PRIVATE
  ${table}
  accessors.cpp
  backend.cpp
  cells.cpp
  choose.cpp
  definitions.cpp
  elementwise.cpp
  generate.cpp
  glsl.cpp
  indexing.cpp
  lines.cpp
  products.cpp
  scalars.cpp
  shader.cpp
  spirv.cpp
  weight_accessors.cpp
  wgsl/expressions.cpp
  wgsl/operations.cpp
  wgsl/print.cpp
  wgsl/tokens.cpp
  wgsl/translate.cpp)
