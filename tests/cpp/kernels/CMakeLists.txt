add_library(kernel_cases STATIC
  attention_cases.cpp
  expert_cases.cpp
  fft_cases.cpp
  indexing_cases.cpp
  integer_product_cases.cpp
  map_cases.cpp
  matrix_cases.cpp
  operand.cpp
  ordering_cases.cpp
  product_cases.cpp
  quantized_cases.cpp
  recurrence_cases.cpp
  reduction_cases.cpp
  sampling_cases.cpp
  suites.cpp)
rushlight_configure(kernel_cases)
target_include_directories(kernel_cases PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
target_compile_options(kernel_cases PRIVATE -O0)
target_link_libraries(kernel_cases PUBLIC rushlight_runtime GTest::gtest)
# Each family of cases has its own `linear`, `conv` and the like.
set_target_properties(kernel_cases PROPERTIES UNITY_BUILD OFF)
# These two touch every element of every case.
set_source_files_properties(operand.cpp suites.cpp PROPERTIES COMPILE_OPTIONS -O1)

rushlight_add_test(kernel_test SOURCES harness.cpp LIBRARIES kernel_cases)
rushlight_add_test(threads_test SOURCES threads_test.cpp LIBRARIES rushlight_runtime)
