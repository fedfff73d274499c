add_library(faulty_loader MODULE faulty_loader.cpp)
rushlight_configure(faulty_loader)
target_link_libraries(faulty_loader PRIVATE rushlight_vulkan_headers ${CMAKE_DL_LIBS})

# `tools/setup.sh dev` installs it.
find_library(RUSHLIGHT_WGPU wgpu_native REQUIRED
  HINTS $ENV{XDG_CACHE_HOME}/rushlight/wgpu-27/lib $ENV{HOME}/.cache/rushlight/wgpu-27/lib)
add_library(faulty_wgpu MODULE faulty_wgpu.cpp)
rushlight_configure(faulty_wgpu)
target_compile_definitions(faulty_wgpu PRIVATE RUSHLIGHT_WGPU="${RUSHLIGHT_WGPU}")
target_link_libraries(faulty_wgpu PRIVATE -Wl,--no-as-needed ${RUSHLIGHT_WGPU} ${CMAKE_DL_LIBS})

rushlight_add_test(gpu_test
  SOURCES device_test.cpp driver_leaks.cpp environment.cpp execution_test.cpp kernel_harness.cpp
          partition_test.cpp webgpu_test.cpp
  LIBRARIES graph_test_support kernel_cases rushlight_gpu fmt::fmt)
add_dependencies(gpu_test faulty_loader faulty_wgpu)
target_compile_definitions(gpu_test PRIVATE
  RUSHLIGHT_FAULTY_LOADER="$<TARGET_FILE:faulty_loader>"
  RUSHLIGHT_FAULTY_WGPU="$<TARGET_FILE:faulty_wgpu>")

# The sanitizers check the host's side, which differs little between storages and drivers, and the
# driver is several times slower under them. For a paged tensor it then takes over 10 GB.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(left_out :*_texture:*.ALargeWeight*:Paging.*)
  set(left_to_vulkan :Table/*)
else()
  set(checks RUSHLIGHT_VULKAN_VALIDATE=1)
endif()
set_property(TEST gpu_test PROPERTY ENVIRONMENT
  GTEST_FILTER=-WebGpu.*${left_out} ${checks} RUSHLIGHT_CACHE_DIR=)

add_test(NAME webgpu_test COMMAND gpu_test)
set_property(TEST webgpu_test PROPERTY ENVIRONMENT
  GTEST_FILTER=-Vulkan.*${left_out}${left_to_vulkan} RUSHLIGHT_TESTED_GPU=webgpu
  RUSHLIGHT_WEBGPU_DEFAULT_LIMITS=1 RUSHLIGHT_WEBGPU_LIBRARY=${RUSHLIGHT_WGPU})
