cmake_minimum_required(VERSION 3.25)

file(STRINGS include/rushlight/version.h version_line REGEX "kVersion")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(rushlight VERSION ${version} LANGUAGES CXX)

option(RUSHLIGHT_BUILD_COMPILER "Build the compiler and the rushlight program" ON)
option(RUSHLIGHT_BUILD_TESTS "Build the C++ tests" OFF)
option(RUSHLIGHT_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(src/format)
add_subdirectory(src/runtime)
if(RUSHLIGHT_BUILD_COMPILER)
  add_subdirectory(src/compiler)
endif()
if(RUSHLIGHT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
