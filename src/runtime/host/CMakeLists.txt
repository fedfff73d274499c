# The runtime that apps link: the core and the tuned kernels on an operating system.
add_library(rushlight_runtime STATIC
  heap.cpp
  model.cpp
  mapped_file.cpp
  thread_count.cpp
  thread_pool.cpp)
add_library(rushlight::runtime ALIAS rushlight_runtime)
rushlight_configure_runtime(rushlight_runtime)
target_link_libraries(rushlight_runtime
  PUBLIC rushlight_core
  PRIVATE rushlight_cpu rushlight_gpu Threads::Threads)
