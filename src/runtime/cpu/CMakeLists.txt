# The tuned kernels. Those in the folders below are compiled once for each instruction set.
add_library(rushlight_cpu STATIC
  ../../format/cpu_kernels.cpp
  ../../format/work.cpp
  dispatch.cpp
  gemm/driver.cpp
  gemm/experts.cpp
  indexing.cpp
  loop_nest.cpp
  ordering.cpp
  positions.cpp
  scan.cpp
  step.cpp)
rushlight_configure_runtime(rushlight_cpu)
rushlight_join(rushlight_cpu scalar gemm/driver.cpp gemm/experts.cpp indexing.cpp loop_nest.cpp
  ordering.cpp positions.cpp scan.cpp step.cpp)
rushlight_join(rushlight_cpu table ../../format dispatch.cpp OPTIMIZE -Os)
target_compile_options(rushlight_cpu PRIVATE "${kernel_options}" "${compact_options}")
target_link_libraries(rushlight_cpu PUBLIC rushlight_core)

set(simd_sources
  attention/attention.cpp
  attention/decode.cpp
  attention/operands.cpp
  attention/pairs.cpp
  attention/tiles.cpp
  conv/conv.cpp
  conv/depthwise.cpp
  conv/depthwise_words.cpp
  conv/integer_conv.cpp
  conv/integer_depthwise.cpp
  conv/integer_sliding.cpp
  conv/integer_winograd.cpp
  conv/pool.cpp
  conv/winograd.cpp
  conv/winograd_gemm.cpp
  elementwise/activation.cpp
  elementwise/conversions.cpp
  elementwise/copy.cpp
  elementwise/double_functions.cpp
  elementwise/epilogue.cpp
  elementwise/evaluator.cpp
  elementwise/lookup.cpp
  elementwise/map.cpp
  elementwise/post_op_chain.cpp
  elementwise/quantize_rows.cpp
  elementwise/random.cpp
  elementwise/rounded_functions.cpp
  elementwise/sine.cpp
  elementwise/term_loops.cpp
  fft/fft.cpp
  gemm/few_columns.cpp
  gemm/fixed_point_activation.cpp
  gemm/byte_matmul.cpp
  gemm/float_gemm.cpp
  gemm/float_micro_kernels.cpp
  gemm/integer_gemm.cpp
  gemm/integer_map.cpp
  gemm/integer_micro_kernels.cpp
  gemm/linear_systems.cpp
  gemm/matmul.cpp
  gemm/plain_gemm.cpp
  gemm/recurrence.cpp
  gemm/requantize.cpp
  gemm/requantizing_tiles.cpp
  gemm/small_inputs.cpp
  gemm/small_systems.cpp
  gemm/thin_matmul.cpp
  gemm/weight.cpp
  reduction/folds.cpp
  reduction/group_norm.cpp
  reduction/nms.cpp
  reduction/normalization.cpp
  reduction/reduce.cpp
  reduction/softmax.cpp
  reduction/sort.cpp
  sampling/bag.cpp
  sampling/grid_sample.cpp
  sampling/resample.cpp
  sampling/taps.cpp
  simd/table.cpp)

function(rushlight_add_isa isa)
  set(target rushlight_cpu_${isa})
  string(TOUPPER ${isa} upper)
  add_library(${target} OBJECT ${simd_sources})
  rushlight_configure_runtime(${target} ${ARGN})
  # Files with register tiles stay apart: in a larger unit, GCC inlines less.
  rushlight_join(${target} plans attention/attention.cpp attention/pairs.cpp conv/conv.cpp
    conv/pool.cpp elementwise/activation.cpp elementwise/epilogue.cpp elementwise/lookup.cpp
    elementwise/map.cpp elementwise/post_op_chain.cpp elementwise/quantize_rows.cpp
    gemm/float_gemm.cpp gemm/integer_gemm.cpp gemm/integer_map.cpp gemm/matmul.cpp
    gemm/recurrence.cpp gemm/requantize.cpp reduction/normalization.cpp reduction/softmax.cpp simd)
  rushlight_join(${target} sampling sampling elementwise/random.cpp reduction/nms.cpp
    reduction/sort.cpp)
  rushlight_join(${target} terms elementwise/conversions.cpp elementwise/double_functions.cpp
    elementwise/evaluator.cpp elementwise/term_loops.cpp)
  rushlight_join(${target} numerics attention/operands.cpp fft gemm/byte_matmul.cpp
    gemm/linear_systems.cpp gemm/plain_gemm.cpp gemm/small_systems.cpp gemm/thin_matmul.cpp
    reduction/folds.cpp reduction/group_norm.cpp reduction/reduce.cpp)
  if(isa MATCHES avx)
    foreach(unit plans sampling terms)
      set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${unit}_cxx.cxx
        PROPERTY COMPILE_OPTIONS "${compact_options}")
    endforeach()
    # These write out their vectors and unrolling, so they lose little by being optimised for size.
    set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_numerics_cxx.cxx
      PROPERTY COMPILE_OPTIONS
      "$<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-Os;--param=max-inline-insns-size=12;-mstringop-strategy=libcall>")
  endif()
  if(NOT isa STREQUAL portable)
    target_link_libraries(${target} PRIVATE rushlight_highway)
  endif()
  # There are no -m flags: simd/target.h says why.
  target_compile_definitions(${target} PRIVATE RUSHLIGHT_ISA_${upper})
  # At -O2, GCC otherwise vectorizes only loops whose length it knows.
  target_compile_options(${target} PRIVATE -ftree-vectorize -fno-trapping-math)
  target_compile_options(${target} PRIVATE "${kernel_options}")
  if(NOT PROJECT_IS_TOP_LEVEL)  # An app's debug build still wants its model to be quick.
    target_compile_options(${target} PRIVATE $<$<OR:$<CONFIG:>,$<CONFIG:Debug>>:-O2>)
  endif()
  target_sources(rushlight_cpu PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(TARGET rushlight_cpu APPEND PROPERTY ISA_OBJECTS $<TARGET_OBJECTS:${target}>)
  target_compile_definitions(rushlight_cpu PRIVATE RUSHLIGHT_HAS_${upper})
  # Linters need to see each file only once.
  if(has_isa)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  set(has_isa TRUE PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  # On x86, GCC otherwise leaves independent chains one after another.
  set_source_files_properties(elementwise/rounded_functions.cpp elementwise/sine.cpp
    PROPERTIES COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
  set_source_files_properties(attention/decode.cpp conv/integer_conv.cpp conv/integer_winograd.cpp
    conv/winograd.cpp elementwise/copy.cpp gemm/weight.cpp
    PROPERTIES COMPILE_OPTIONS "${compact_options}")
  rushlight_add_isa(avx512)
  rushlight_add_isa(avx2)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  # In these, GCC's first scheduling pass moves loads so early that the sums spill.
  set_source_files_properties(conv/depthwise.cpp gemm/integer_micro_kernels.cpp
    gemm/requantizing_tiles.cpp gemm/weight.cpp conv/winograd.cpp
    PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  rushlight_add_isa(neon)
endif()
# Beside another set few CPUs take this one, so only its GEMM tiles are optimised for speed.
if(has_isa)
  rushlight_add_isa(portable SMALL)
  target_compile_options(rushlight_cpu_portable PRIVATE "${compact_options}")
  target_compile_definitions(rushlight_cpu_portable PRIVATE $<$<CONFIG:Release>:RUSHLIGHT_FEW_TILES>)
  set_property(SOURCE attention/tiles.cpp conv/depthwise.cpp conv/winograd_gemm.cpp
    gemm/fixed_point_activation.cpp gemm/requantizing_tiles.cpp APPEND PROPERTY COMPILE_DEFINITIONS RUSHLIGHT_HAS_TILES)
  set_property(SOURCE gemm/float_micro_kernels.cpp gemm/integer_micro_kernels.cpp APPEND
    PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> ${RUSHLIGHT_RUNTIME_OPTIONS})
else()
  rushlight_add_isa(portable)
endif()
target_compile_options(rushlight_cpu_portable PRIVATE
  "$<$<CXX_COMPILER_ID:GNU>:-falign-loops=1;-freorder-blocks-algorithm=simple>")
