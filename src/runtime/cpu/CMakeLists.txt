# The tuned kernels. Those in simd/ are compiled once for each instruction set; the rest, once.
add_library(rushlight_cpu STATIC
  dispatch.cpp
  indexing.cpp
  loop_nest.cpp
  ordering.cpp
  parallel.cpp
  scan.cpp)
rushlight_configure_runtime(rushlight_cpu)
target_link_libraries(rushlight_cpu PUBLIC rushlight_core)

set(simd_sources
  simd/attention.cpp
  simd/conv.cpp
  simd/copy.cpp
  simd/depthwise.cpp
  simd/epilogue.cpp
  simd/evaluator.cpp
  simd/fft.cpp
  simd/linear.cpp
  simd/map.cpp
  simd/matmul.cpp
  simd/multiply.cpp
  simd/normalization.cpp
  simd/pool.cpp
  simd/product.cpp
  simd/recurrence.cpp
  simd/reduce.cpp
  simd/table.cpp
  simd/term_loops.cpp
  simd/winograd.cpp)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(isas avx512 avx2 portable)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  set(isas neon portable)
else()
  set(isas portable)
endif()

foreach(isa IN LISTS isas)
  string(TOUPPER ${isa} upper)
  set(target rushlight_cpu_${isa})
  add_library(${target} OBJECT ${simd_sources})
  rushlight_configure_runtime(${target})
  target_link_libraries(${target} PRIVATE rushlight_highway)
  # There are no -m flags: simd/target.h says why.
  target_compile_definitions(${target} PRIVATE RUSHLIGHT_ISA_${upper})
  # At -O2, GCC otherwise vectorizes only loops whose length it knows.
  target_compile_options(${target} PRIVATE -ftree-vectorize -fno-trapping-math)
  target_sources(rushlight_cpu PRIVATE $<TARGET_OBJECTS:${target}>)
  target_compile_definitions(rushlight_cpu PRIVATE RUSHLIGHT_HAS_${upper})
  # Linters need to see each file only once.
  if(NOT isas MATCHES "^${isa}")
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endforeach()
