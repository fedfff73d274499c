# Each library is taken from the system if it is there, and is otherwise fetched at a pinned
# release. Either way, the rest of the build sees the same target names.
include(FetchContent)

# rushlight_fetch(NAME OWNER/REPOSITORY COMMIT [HEADERS_ONLY] [OPTIONS OPTION=VALUE...])
#
# Builds only the targets that ours link, as static libraries, and installs nothing. Sets
# NAME_SOURCE_DIR. FETCHCONTENT_SOURCE_DIR_<NAME> names a local copy to use instead.
function(rushlight_fetch name repository commit)
  cmake_parse_arguments(PARSE_ARGV 3 arg "HEADERS_ONLY" "" "OPTIONS")
  message(STATUS "${name} is not installed: using ${repository} at ${commit}")
  # A SOURCE_SUBDIR that does not exist leaves adding the project to us: before CMake 3.28,
  # FetchContent has no EXCLUDE_FROM_ALL.
  FetchContent_Declare(${name}
    URL https://github.com/${repository}/archive/${commit}.tar.gz
    DOWNLOAD_EXTRACT_TIMESTAMP OFF
    SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
  if(arg_HEADERS_ONLY)
    return()
  endif()

  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # option() respects the variables below.
  foreach(option BUILD_SHARED_LIBS=OFF ${arg_OPTIONS})
    string(REPLACE "=" ";" name_and_value ${option})
    set(${name_and_value})
  endforeach()
  add_subdirectory(${${name}_SOURCE_DIR} ${${name}_BINARY_DIR} EXCLUDE_FROM_ALL SYSTEM)
endfunction()

function(rushlight_header_library target include_dir)
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${include_dir})
endfunction()

# Makes rushlight_NAME of a library that distributions ship with no CMake package. `target` is its
# name in its own build, and the further arguments are options for that.
function(rushlight_c_library name header library target repository commit)
  string(TOUPPER RUSHLIGHT_${name} prefix)
  find_path(${prefix}_INCLUDE_DIR ${header})
  find_library(${prefix}_LIBRARY ${library})
  if(${prefix}_INCLUDE_DIR AND ${prefix}_LIBRARY)
    rushlight_header_library(rushlight_${name} ${${prefix}_INCLUDE_DIR})
    set(target ${${prefix}_LIBRARY})
  else()
    rushlight_fetch(${name} ${repository} ${commit} OPTIONS CMAKE_POLICY_VERSION_MINIMUM=3.5 ${ARGN})
    add_library(rushlight_${name} INTERFACE)
  endif()
  target_link_libraries(rushlight_${name} INTERFACE ${target})
endfunction()

# FlatBuffers' headers must be of the same release as its flatc.
if(CMAKE_CROSSCOMPILING)
  # The host's serve. Its C headers lie beside them, and must stay out of sight.
  function(rushlight_has_headers result flatc)
    file(REAL_PATH ${flatc} flatc)
    cmake_path(SET headers NORMALIZE ${flatc}/../../include/flatbuffers)
    if(EXISTS ${headers})
      set(RUSHLIGHT_FLATC_HEADERS ${headers} CACHE PATH "Those of the host's flatc")
    else()
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()
  find_program(RUSHLIGHT_FLATC flatc NO_CMAKE_FIND_ROOT_PATH VALIDATOR rushlight_has_headers REQUIRED)
  add_executable(flatbuffers::flatc IMPORTED)
  set_target_properties(flatbuffers::flatc PROPERTIES IMPORTED_LOCATION ${RUSHLIGHT_FLATC})
  rushlight_has_headers(unused ${RUSHLIGHT_FLATC})  # In case it was given.
  set(flatbuffers_headers ${PROJECT_BINARY_DIR}/headers)
  file(MAKE_DIRECTORY ${flatbuffers_headers})
  file(CREATE_LINK ${RUSHLIGHT_FLATC_HEADERS} ${flatbuffers_headers}/flatbuffers SYMBOLIC)
else()
  find_package(FlatBuffers QUIET NAMES FlatBuffers flatbuffers)  # It changed case in 23.1.
  if(TARGET flatbuffers::flatc AND TARGET flatbuffers::flatbuffers)
    get_target_property(flatbuffers_headers flatbuffers::flatbuffers INTERFACE_INCLUDE_DIRECTORIES)
  else()
    rushlight_fetch(flatbuffers google/flatbuffers
      1c514626e83c20fffa8557e75641848e1e15cd5e  # v25.2.10
      OPTIONS FLATBUFFERS_BUILD_TESTS=OFF FLATBUFFERS_INSTALL=OFF)
    add_executable(flatbuffers::flatc ALIAS flatc)
    set(flatbuffers_headers ${flatbuffers_SOURCE_DIR}/include)
  endif()
endif()
rushlight_header_library(rushlight_flatbuffers "${flatbuffers_headers}")
if(RUSHLIGHT_IS_WASM OR RUSHLIGHT_IS_BARE_METAL)
  return()  # They need nothing else.
endif()

find_package(Threads REQUIRED)

find_path(RUSHLIGHT_HIGHWAY_INCLUDE_DIR hwy/highway.h)
if(RUSHLIGHT_HIGHWAY_INCLUDE_DIR)
  rushlight_header_library(rushlight_highway ${RUSHLIGHT_HIGHWAY_INCLUDE_DIR})
else()
  rushlight_fetch(highway google/highway
    58746ca5b9f9444a2a3549704602ecc6239f8f41  # 1.0.3
    HEADERS_ONLY)
  rushlight_header_library(rushlight_highway ${highway_SOURCE_DIR})
endif()

# Only the headers: the loader is opened at run time.
find_path(RUSHLIGHT_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h)
if(RUSHLIGHT_VULKAN_INCLUDE_DIR)
  rushlight_header_library(rushlight_vulkan_headers ${RUSHLIGHT_VULKAN_INCLUDE_DIR})
else()
  rushlight_fetch(vulkan_headers KhronosGroup/Vulkan-Headers v1.3.239 HEADERS_ONLY)
  rushlight_header_library(rushlight_vulkan_headers ${vulkan_headers_SOURCE_DIR}/include)
endif()

if(RUSHLIGHT_BUILD_COMPILER)
  enable_language(C)  # For some of those that are fetched.

  find_package(fmt 9 QUIET)
  if(NOT fmt_FOUND)
    rushlight_fetch(fmt fmtlib/fmt e69e5f977d458f2650bb346dadf2ad30c5320281)  # 10.2.1
  endif()

  # Asking for a version would accept that minor release alone.
  find_package(simdjson QUIET)
  if(NOT simdjson_FOUND)
    rushlight_fetch(simdjson simdjson/simdjson 0c0ce1bd48baa0677dc7c0945ea7cd1e8b52b297)  # v3.13.0
  elseif(simdjson_VERSION VERSION_LESS 3)
    message(FATAL_ERROR "Expected simdjson 3 or later, found ${simdjson_VERSION}. "
      "Pass -DCMAKE_DISABLE_FIND_PACKAGE_simdjson=ON to fetch a newer one.")
  endif()

  find_package(LibArchive QUIET)
  if(NOT LibArchive_FOUND)
    # Only zip is needed. It reads compressed members if it finds zlib.
    set(unused ACL BZip2 CAT CPIO EXPAT ICONV INSTALL LIBB2 LIBXML2 LZ4 LZMA OPENSSL PCRE2POSIX
      PCREPOSIX TAR TEST UNZIP WERROR XATTR ZSTD)
    list(TRANSFORM unused REPLACE ".+" "ENABLE_\\0=OFF")
    rushlight_fetch(libarchive libarchive/libarchive
      27cbc7827172698143e440801fc0ba39ccb4f1f5  # v3.8.9
      OPTIONS ${unused})
    add_library(LibArchive::LibArchive ALIAS archive_static)
  endif()

  find_path(RUSHLIGHT_EIGEN_INCLUDE_DIR Eigen/Cholesky PATH_SUFFIXES eigen3)
  if(RUSHLIGHT_EIGEN_INCLUDE_DIR)
    rushlight_header_library(rushlight_eigen ${RUSHLIGHT_EIGEN_INCLUDE_DIR})
  else()
    rushlight_fetch(eigen eigen-mirror/eigen 3.4.0 HEADERS_ONLY)
    rushlight_header_library(rushlight_eigen ${eigen_SOURCE_DIR})
  endif()
  # Left to ask the CPU for its caches' sizes, it would add in another order on each machine.
  target_compile_definitions(rushlight_eigen INTERFACE EIGEN_MPL2_ONLY EIGEN_NO_CPUID)

  add_library(rushlight_glslang INTERFACE)
  find_package(glslang QUIET CONFIG)
  if(TARGET glslang::glslang-default-resource-limits)
    target_link_libraries(rushlight_glslang INTERFACE
      glslang::SPIRV glslang::glslang glslang::glslang-default-resource-limits)
  else()
    rushlight_fetch(glslang KhronosGroup/glslang 12.0.0
      OPTIONS BUILD_TESTING=OFF ENABLE_CTEST=OFF ENABLE_GLSLANG_BINARIES=OFF ENABLE_HLSL=OFF
              ENABLE_OPT=OFF SKIP_GLSLANG_INSTALL=ON)
    target_link_libraries(rushlight_glslang INTERFACE SPIRV glslang glslang-default-resource-limits)
  endif()

  rushlight_c_library(deflate libdeflate.h deflate libdeflate_static ebiggers/libdeflate v1.19
    LIBDEFLATE_BUILD_GZIP=OFF LIBDEFLATE_BUILD_SHARED_LIB=OFF)
  rushlight_c_library(pcre2 pcre2.h pcre2-8 pcre2-8-static PCRE2Project/pcre2 pcre2-10.45
    PCRE2_BUILD_PCRE2GREP=OFF PCRE2_BUILD_TESTS=OFF PCRE2_STATIC_PIC=ON PCRE2_SUPPORT_JIT=ON)
  rushlight_c_library(utf8proc utf8proc.h utf8proc utf8proc JuliaStrings/utf8proc v2.10.0
    UTF8PROC_INSTALL=OFF)
  # Built here, it reads FLAC, Ogg and MP3 only if their own libraries are installed.
  rushlight_c_library(sndfile sndfile.h sndfile sndfile libsndfile/libsndfile 1.2.2
    BUILD_EXAMPLES=OFF BUILD_PROGRAMS=OFF BUILD_TESTING=OFF ENABLE_CPACK=OFF)
  rushlight_c_library(samplerate samplerate.h samplerate samplerate libsndfile/libsamplerate 0.2.2
    BUILD_TESTING=OFF LIBSAMPLERATE_EXAMPLES=OFF LIBSAMPLERATE_INSTALL=OFF)

  find_package(CLI11 2.1 QUIET)
  if(NOT CLI11_FOUND)
    rushlight_fetch(cli11 CLIUtils/CLI11 4160d259d961cd393fd8d67590a8c7d210207348)  # v2.5.0
  endif()
endif()

if(RUSHLIGHT_BUILD_TESTS)
  find_package(GTest QUIET CONFIG)
  if(NOT TARGET GTest::gmock)
    rushlight_fetch(googletest google/googletest
      52eb8108c5bdec04579160ae17225d66034bd723  # v1.17.0
      OPTIONS INSTALL_GTEST=OFF)
  endif()
endif()
