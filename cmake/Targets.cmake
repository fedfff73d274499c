# Gives a target the language level, include paths and warnings that all of ours share.
function(rushlight_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # Contraction into FMA would make results depend on the compiler and the target; kernels that
  # want it ask for it by name.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
    -ffunction-sections -fdata-sections
    $<$<BOOL:${RUSHLIGHT_WARNINGS_AS_ERRORS}>:-Werror>)
  set_target_properties(${target} PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# The same for a part of the runtime, which uses neither exceptions nor RTTI.
function(rushlight_configure_runtime target)
  rushlight_configure(${target})
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti ${RUSHLIGHT_RUNTIME_OPTIONS})
  # Its files include little, so joining them would save little.
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
endfunction()

# In a unity build, joins the files of each folder. Only there must file-local names differ.
function(rushlight_join_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
