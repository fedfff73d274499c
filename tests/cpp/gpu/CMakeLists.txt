add_library(faulty_loader MODULE faulty_loader.cpp)
rushlight_configure(faulty_loader)
target_link_libraries(faulty_loader PRIVATE rushlight_vulkan_headers ${CMAKE_DL_LIBS})

rushlight_add_test(gpu_test
  SOURCES device_test.cpp environment.cpp execution_test.cpp kernel_harness.cpp partition_test.cpp
  LIBRARIES graph_test_support kernel_cases fmt::fmt)
add_dependencies(gpu_test faulty_loader)
target_compile_definitions(gpu_test PRIVATE RUSHLIGHT_FAULTY_LOADER="$<TARGET_FILE:faulty_loader>")

# The sanitizers check the host's side, which differs little between storages, and the driver is
# several times slower under them.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(checks GTEST_FILTER=-*_texture)
else()
  set(checks RUSHLIGHT_VULKAN_VALIDATE=1)
endif()
set_property(TEST gpu_test PROPERTY ENVIRONMENT ${checks} RUSHLIGHT_CACHE_DIR=)
