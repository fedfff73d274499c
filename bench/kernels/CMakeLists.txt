find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  return()
endif()

add_executable(kernel_bench EXCLUDE_FROM_ALL kernel_bench.cpp)
rushlight_configure(kernel_bench)
target_link_libraries(kernel_bench PRIVATE rushlight_runtime benchmark::benchmark)
