add_library(rushlight_compiler STATIC)
add_library(rushlight::compiler ALIAS rushlight_compiler)
rushlight_configure(rushlight_compiler)
target_link_libraries(rushlight_compiler
  PUBLIC rushlight_runtime
  PRIVATE rushlight_eigen rushlight_foreign_schemas rushlight_glslang rushlight_schema
          rushlight_support rushlight_zip)

add_subdirectory(backends)
add_subdirectory(driver)
add_subdirectory(import/aten)
add_subdirectory(import/pt2)
add_subdirectory(interchange)
add_subdirectory(ir)
add_subdirectory(lower)
add_subdirectory(ops)
add_subdirectory(partition)
add_subdirectory(passes)
add_subdirectory(plan)
add_subdirectory(quantize)
add_subdirectory(text)
add_subdirectory(write)

# Large units share their template instantiations. Code that runs long for a large graph or for
# large weights keeps -O2. Check a change of optimisation with bench/scaling.py.
rushlight_join(rushlight_compiler graph ir ops)
rushlight_join(rushlight_compiler passes passes partition lower write backends/cpu)
rushlight_join(rushlight_compiler weights
  quantize plan interchange/network interchange/pte/write/xnnpack_blob.cpp driver/comparison.cpp)
rushlight_join(rushlight_compiler operators import/aten/ops interchange/pte/read OPTIMIZE -Og)
rushlight_join(rushlight_compiler import import)
rushlight_join(rushlight_compiler gpu backends/gpu ${PROJECT_BINARY_DIR}/generated)
rushlight_join(rushlight_compiler driver driver text interchange backends OPTIMIZE -Og)
