# Outside `pip install`, the environment that tools/setup.sh makes is the default.
if(NOT SKBUILD AND NOT Python_EXECUTABLE)
  set(cache "$ENV{XDG_CACHE_HOME}")
  if(NOT cache)
    set(cache "$ENV{HOME}/.cache")
  endif()
  if(EXISTS "${cache}/rushlight/venv/bin/python")
    set(Python_EXECUTABLE "${cache}/rushlight/venv/bin/python")
  endif()
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(rushlight_native NB_SUPPRESS_WARNINGS NOMINSIZE
  native/compiler.cpp
  native/encoders.cpp
  native/generator.cpp
  native/images.cpp
  native/inputs.cpp
  native/interrupts.cpp
  native/kernels.cpp
  native/model.cpp
  native/module.cpp
  native/outputs.cpp
  native/sharing.cpp
  native/tables.cpp
  native/templates.cpp
  native/torch_tensors.cpp
  native/transcriber.cpp)
rushlight_configure(rushlight_native)
target_link_libraries(rushlight_native PRIVATE rushlight_frontend)
# Keeps our static libraries' symbols apart from another extension's copy of fmt, say.
target_link_options(rushlight_native PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)

set(package ${CMAKE_CURRENT_BINARY_DIR}/rushlight)
set_target_properties(rushlight_native PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS rushlight_native DESTINATION rushlight COMPONENT wheel)
  install(TARGETS rushlight_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
else()
  # Links make the build tree a package that can be imported, and that follows edits.
  file(GLOB sources CONFIGURE_DEPENDS rushlight/*.py rushlight/*.pyi rushlight/py.typed
    rushlight/pretrained)
  file(MAKE_DIRECTORY ${package})
  foreach(source ${sources})
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  endforeach()
  file(CONFIGURE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/rushlight-export CONTENT [[#!/bin/sh
PYTHONPATH="@CMAKE_CURRENT_BINARY_DIR@" exec "@Python_EXECUTABLE@" -m rushlight.pretrained "$@"
]] @ONLY)
  file(CHMOD ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/rushlight-export
    PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()
