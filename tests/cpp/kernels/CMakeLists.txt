rushlight_add_test(kernel_test
  SOURCES
    attention_cases.cpp
    fft_cases.cpp
    harness.cpp
    indexing_cases.cpp
    integer_product_cases.cpp
    map_cases.cpp
    operand.cpp
    ordering_cases.cpp
    product_cases.cpp
    quantized_cases.cpp
    recurrence_cases.cpp
    reduction_cases.cpp
  LIBRARIES rushlight_runtime)
# Each family of cases has its own `linear`, `conv` and the like.
set_target_properties(kernel_test PROPERTIES UNITY_BUILD OFF)
# These two touch every element of every case.
set_source_files_properties(harness.cpp operand.cpp PROPERTIES COMPILE_OPTIONS -O1)

rushlight_add_test(threads_test SOURCES threads_test.cpp LIBRARIES rushlight_runtime)
