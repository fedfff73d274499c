rushlight_add_test(runtime_test
  SOURCES checksum_test.cpp file_test.cpp forged_test.cpp scalar_test.cpp session_test.cpp
          ../gpu/driver_leaks.cpp ../gpu/environment.cpp
  LIBRARIES graph_test_support)

# The sanitizers bring a runtime of their own, which has a heap.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize" OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# Links all of the core without the C++ library, so that `new`, exceptions, RTTI and guarded
# statics cannot resolve. Each wrapped name becomes a symbol that nothing defines.
function(add_bare_program name)
  add_executable(${name} ${ARGN} bare_main.cpp)
  rushlight_configure_runtime(${name})
  set(forbidden malloc calloc realloc free aligned_alloc posix_memalign mmap fopen pthread_create)
  list(TRANSFORM forbidden PREPEND "LINKER:--wrap=")
  target_link_options(${name} PRIVATE -nodefaultlibs ${forbidden})
  target_link_libraries(${name} PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,rushlight_core> m c gcc)
endfunction()

set(model ${CMAKE_CURRENT_BINARY_DIR}/tiny.rush)
add_bare_program(bare_core)
add_test(NAME bare_core_model COMMAND rushlight_cli compile --backend reference -o ${model}
  ${PROJECT_SOURCE_DIR}/tests/data/pt2-versions/torch-2.13.pt2)
add_test(NAME bare_core COMMAND bare_core ${model})
set_tests_properties(bare_core_model PROPERTIES FIXTURES_SETUP tiny_model)
set_tests_properties(bare_core PROPERTIES FIXTURES_REQUIRED tiny_model)

# The control: the same link must fail once something does use the heap.
add_bare_program(bare_core_with_heap EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/src/os/posix/memory.cpp)
add_test(NAME bare_core_refuses_heap
  COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target bare_core_with_heap)
set_tests_properties(bare_core_refuses_heap PROPERTIES
  PASS_REGULAR_EXPRESSION "undefined [^\n]*__wrap_posix_memalign" RUN_SERIAL ON)
