# Firmware that spots keywords. docs/firmware.md has the commands that build and run it.
cmake_minimum_required(VERSION 3.25)
project(keywords LANGUAGES CXX)

set(MODEL_FOLDER "" CACHE PATH "Where make_model.py wrote its files")
set(model ${MODEL_FOLDER}/keywords.rush)

add_subdirectory(../.. rushlight)

add_executable(keywords board.cpp main.cpp)
rushlight_select_kernels(keywords MODELS ${model})
target_link_options(keywords PRIVATE -nostartfiles -T ${PROJECT_SOURCE_DIR}/board.ld)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model})
execute_process(COMMAND ${RUSHLIGHT_PROGRAM} inspect ${model} --json
  OUTPUT_VARIABLE description COMMAND_ERROR_IS_FATAL ANY)
string(JSON arena_bytes GET "${description}" session_bytes)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS "ARENA_BYTES=${arena_bytes};MODEL_FOLDER=\"${MODEL_FOLDER}\""
  OBJECT_DEPENDS "${model};${MODEL_FOLDER}/clips.bin")
