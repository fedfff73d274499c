# The tuned kernels. Those in the folders below are compiled once for each instruction set.
add_library(rushlight_cpu STATIC
  demands.cpp
  dispatch.cpp
  indexing.cpp
  loop_nest.cpp
  ordering.cpp
  parallel.cpp
  scan.cpp)
rushlight_configure_runtime(rushlight_cpu)
target_link_libraries(rushlight_cpu PUBLIC rushlight_core)

set(simd_sources
  attention/attention.cpp
  attention/decode.cpp
  attention/operands.cpp
  conv/conv.cpp
  conv/depthwise.cpp
  conv/integer_depthwise.cpp
  conv/pool.cpp
  conv/winograd.cpp
  elementwise/copy.cpp
  elementwise/epilogue.cpp
  elementwise/evaluator.cpp
  elementwise/lookup.cpp
  elementwise/map.cpp
  elementwise/quantize_rows.cpp
  elementwise/term_loops.cpp
  fft/fft.cpp
  gemm/driver.cpp
  gemm/gemm.cpp
  gemm/linear.cpp
  gemm/matmul.cpp
  gemm/recurrence.cpp
  gemm/requantize.cpp
  gemm/weight.cpp
  reduction/normalization.cpp
  reduction/reduce.cpp)

# These are compiled again for a set that adds int8 dot products to another.
set(dot_sources gemm/integer_gemm.cpp gemm/integer_driver.cpp)
list(APPEND simd_sources ${dot_sources})

# `macros` tell simd/target.h which set this is. The other arguments are its sources.
function(rushlight_add_isa isa macros)
  set(target rushlight_cpu_${isa})
  add_library(${target} OBJECT simd/table.cpp ${ARGN})
  rushlight_configure_runtime(${target})
  if(NOT isa STREQUAL portable)
    target_link_libraries(${target} PRIVATE rushlight_highway)
  endif()
  # There are no -m flags: simd/target.h says why.
  list(TRANSFORM macros PREPEND RUSHLIGHT_)
  target_compile_definitions(${target} PRIVATE ${macros})
  # At -O2, GCC otherwise vectorizes only loops whose length it knows.
  target_compile_options(${target} PRIVATE -ftree-vectorize -fno-trapping-math)
  if(NOT PROJECT_IS_TOP_LEVEL)  # An app's debug build still wants its model to be quick.
    target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:>,$<CONFIG:Debug>>:-O2>)
  endif()
  target_sources(rushlight_cpu PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(TARGET rushlight_cpu APPEND PROPERTY ISA_OBJECTS $<TARGET_OBJECTS:${target}>)
  string(TOUPPER ${isa} upper)
  target_compile_definitions(rushlight_cpu PRIVATE RUSHLIGHT_HAS_${upper})
  # Linters need to see each file only once.
  if(has_isa)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  set(has_isa TRUE PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  rushlight_add_isa(avx512 ISA_AVX512 ${simd_sources})
  rushlight_add_isa(avx512vnni "ISA_AVX512;WITH_DOT" ${dot_sources})
  rushlight_add_isa(avx512bf16 "ISA_AVX512;WITH_DOT;WITH_BF16"
    conv/conv.cpp gemm/linear.cpp gemm/gemm.cpp)
  rushlight_add_isa(avx2 ISA_AVX2 ${simd_sources})
  rushlight_add_isa(avxvnni "ISA_AVX2;WITH_DOT" ${dot_sources})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  # In these, GCC's first scheduling pass moves loads so early that the sums spill.
  set_source_files_properties(conv/depthwise.cpp conv/integer_depthwise.cpp
    gemm/integer_gemm.cpp gemm/weight.cpp conv/winograd.cpp
    PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  rushlight_add_isa(neon ISA_NEON ${simd_sources})
  rushlight_add_isa(neondot "ISA_NEON;WITH_DOT" ${dot_sources})
endif()
rushlight_add_isa(portable ISA_PORTABLE ${simd_sources})
