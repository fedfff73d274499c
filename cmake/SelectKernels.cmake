# rushlight_select_kernels(TARGET [HAS_NPU] MODELS FILE.rush...)
#
# Links TARGET to the runtime's core and to only the kernels that those files use, which
# `selected_kernels()` then lists. HAS_NPU leaves out those that only simulate the NPU. It runs the
# host's `rushlight`: the one on PATH, or RUSHLIGHT_PROGRAM.
function(rushlight_select_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg HAS_NPU "" MODELS)
  if(NOT arg_MODELS OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Expected rushlight_select_kernels(TARGET [HAS_NPU] MODELS FILE.rush...)")
  endif()
  find_program(RUSHLIGHT_PROGRAM rushlight NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${RUSHLIGHT_PROGRAM} kernels ${arg_MODELS} -o ${source} $<$<BOOL:${arg_HAS_NPU}>:--has-npu>
    DEPENDS ${arg_MODELS} ${RUSHLIGHT_PROGRAM}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target}_kernels OBJECT ${source})
  rushlight_configure_runtime(${target}_kernels)
  target_link_libraries(${target} PRIVATE ${target}_kernels rushlight::core)
endfunction()
