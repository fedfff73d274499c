# Gives a target the language level, include paths and warnings that all of ours share.
function(rushlight_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${rushlight_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${rushlight_SOURCE_DIR}/src)
  # Contraction into FMA would make results depend on the compiler and the target; kernels that
  # want it ask for it by name.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
    -ffunction-sections -fdata-sections
    $<$<BOOL:${RUSHLIGHT_WARNINGS_AS_ERRORS}>:-Werror>)
  set_target_properties(${target} PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# The same for a part of the runtime, which uses neither exceptions nor RTTI. Apps count its bytes,
# so a release is built at -O2, or at -Os if the target is SMALL: one that computes nothing.
function(rushlight_configure_runtime target)
  rushlight_configure(${target})
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti
    $<$<CONFIG:Release>:$<IF:$<STREQUAL:${ARGN},SMALL>,-Os,-O2>>
    $<$<CXX_COMPILER_ID:GNU>:-falign-jumps=1> ${RUSHLIGHT_RUNTIME_OPTIONS})
  # Firmware links only the objects that it needs, so files are joined only by rushlight_join.
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
endfunction()

# The same for a library that apps link as rushlight::NAME.
function(rushlight_configure_product target name)
  rushlight_configure(${target})
  add_library(rushlight::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} LINKER_LANGUAGE CXX
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

# Hides all of a shared library but what a version script lists.
function(rushlight_export_only target script)
  if(CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
    # Android 15 needs segments that suit pages of 16 KiB.
    target_link_options(${target} PRIVATE LINKER:--gc-sections LINKER:-Bsymbolic-functions
      LINKER:--version-script=${script}
      $<$<PLATFORM_ID:Android>:LINKER:-z,max-page-size=16384>)
  endif()
endfunction()

# rushlight_join(TARGET NAME PATH... [OPTIMIZE FLAG])
#
# Compiles TARGET's sources under those paths as one translation unit (a unity build), since most of
# a file's time goes to headers and templates that its neighbours use too. File-local names must
# therefore differ within a unit. A source belongs to the first unit that names it. A source that
# none names, or that has options of its own, is compiled alone.
#
# OPTIMIZE replaces a release's -O2, for code that takes little time to run and long to optimise.
function(rushlight_join target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" OPTIMIZE "")
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${RUSHLIGHT_JOIN_SOURCES} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    foreach(path IN LISTS arg_UNPARSED_ARGUMENTS)
      cmake_path(ABSOLUTE_PATH path NORMALIZE)
      cmake_path(IS_PREFIX path ${source} is_named)
      get_source_file_property(group ${source} UNITY_GROUP)
      if(is_named AND NOT group)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
      endif()
    endforeach()
  endforeach()
  if(arg_OPTIMIZE AND CMAKE_CXX_FLAGS_RELEASE MATCHES -O2)
    set_source_files_properties(
      ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${name}_cxx.cxx
      PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:${arg_OPTIMIZE}>)
  endif()
endfunction()

# Makes a library of the headers that flatc writes for some schemas, included from `folder`.
function(rushlight_generate_headers target folder)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  foreach(schema IN LISTS ARGN)
    string(REPLACE .fbs _generated.h header ${generated}/${folder}/${schema})
    add_custom_command(
      OUTPUT ${header}
      COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated}/${folder}
              ${CMAKE_CURRENT_SOURCE_DIR}/${schema}
      DEPENDS ${schema}
      COMMENT "Generating the header of ${schema}")
    list(APPEND headers ${header})
  endforeach()
  add_library(${target} INTERFACE ${headers})
  target_include_directories(${target} SYSTEM INTERFACE ${generated})
  target_link_libraries(${target} INTERFACE rushlight_flatbuffers)
endfunction()
