add_custom_target(test_programs)

# Adds a GoogleTest program: rushlight_add_test(NAME SOURCES ... LIBRARIES ...).
function(rushlight_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  rushlight_configure(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
  target_compile_definitions(${name} PRIVATE RUSHLIGHT_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Optimising test bodies would double the build time and gain nothing.
  target_compile_options(${name} PRIVATE -O0)
  add_dependencies(test_programs ${name})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

if(RUSHLIGHT_BUILD_COMPILER)
  add_subdirectory(cli)
  add_subdirectory(compiler)
  add_subdirectory(gpu)
  add_subdirectory(pt2)
  add_subdirectory(runtime)
endif()
add_subdirectory(kernels)
