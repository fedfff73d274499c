# The core: everything that a microcontroller needs. It uses no heap and no operating system.
add_library(rushlight_core STATIC
  ../base/checksum.cpp
  ../base/index.cpp
  ../base/memory.cpp
  ../base/scalar.cpp
  ../base/status.cpp
  ../base/tensor.cpp
  ../format/expression.cpp
  external.cpp
  inputs.cpp
  interpreter.cpp
  program.cpp
  segments.cpp
  session.cpp
  states.cpp
  validate.cpp
  contracts/elements.cpp
  contracts/operands.cpp
  contracts/products.cpp
  contracts/windows.cpp
  reference/attention.cpp
  reference/dot.cpp
  reference/elementwise.cpp
  reference/experts.cpp
  reference/fft.cpp
  reference/indexing.cpp
  reference/library.cpp
  reference/linear_systems.cpp
  reference/matrix.cpp
  reference/normalization.cpp
  reference/ordering.cpp
  reference/quantized.cpp
  reference/random.cpp
  reference/real_ops.cpp
  reference/recurrence.cpp
  reference/reduction.cpp
  reference/sampling.cpp
  reference/scalar_ops.cpp
  reference/spatial.cpp)
rushlight_configure_runtime(rushlight_core)
# These run while a file is loaded, or once in a call, or spend their time in copies.
set_property(SOURCE external.cpp program.cpp session.cpp states.cpp validate.cpp
  PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os> ${RUSHLIGHT_RUNTIME_OPTIONS})
# Nothing throws or calls back through a kernel, so a release does without its unwind tables.
set(kernel_options
  "$<$<CONFIG:Release>:-fno-asynchronous-unwind-tables;-fno-unwind-tables;-falign-functions=1;$<$<CXX_COMPILER_ID:GNU>:-falign-jumps=1>>")
# Outside the register tiles, these copies of code and this padding gain nothing.
set(compact_options
  "$<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-fno-thread-jumps;-fno-devirtualize-speculatively;-falign-loops=1;--param=vect-epilogues-nomask=0>")
get_target_property(kernel_sources rushlight_core SOURCES)
list(FILTER kernel_sources INCLUDE REGEX "^(contracts|reference)/")
set_property(SOURCE ${kernel_sources} APPEND
  PROPERTY COMPILE_OPTIONS "${kernel_options}" "${compact_options}")
# Tuned kernels stand in for these wherever speed matters.
list(FILTER kernel_sources INCLUDE REGEX
  "/(attention|experts|fft|indexing|library|linear_systems|normalization|ordering|quantized|recurrence|reduction|sampling)[.]")
set_property(SOURCE ${kernel_sources} APPEND
  PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os> ${RUSHLIGHT_RUNTIME_OPTIONS})
target_link_libraries(rushlight_core PRIVATE rushlight_schema)
add_library(rushlight::core ALIAS rushlight_core)
target_sources(rushlight_core PRIVATE
  $<IF:$<TARGET_EXISTS:rushlight_os>,${RUSHLIGHT_OS_ENTROPY},${CMAKE_CURRENT_SOURCE_DIR}/entropy_none.cpp>)
if(RUSHLIGHT_IS_BARE_METAL)
  return()
endif()

add_subdirectory(cpu)
add_subdirectory(gpu)
if(NOT RUSHLIGHT_IS_WASM)
  add_subdirectory(host)
endif()
