# The runtime as one WebAssembly module. Elsewhere it is configured only so that linters see it.
if(NOT RUSHLIGHT_IS_WASM)
  add_library(rushlight_wasm OBJECT EXCLUDE_FROM_ALL ../src/runtime/entropy_none.cpp)
  add_library(rushlight_wasm_limit OBJECT EXCLUDE_FROM_ALL)
else()
  add_executable(rushlight_wasm)
  add_executable(rushlight_wasm_limit)
  set_target_properties(rushlight_wasm PROPERTIES OUTPUT_NAME rushlight.wasm)
  set_target_properties(rushlight_wasm_limit PROPERTIES OUTPUT_NAME limit.wasm)
endif()

target_sources(rushlight_wasm PRIVATE native/browser.cpp native/exports.cpp)
rushlight_configure_runtime(rushlight_wasm)
target_link_libraries(rushlight_wasm PRIVATE rushlight_cpu rushlight_gpu)

target_sources(rushlight_wasm_limit PRIVATE ../bench/web/limit.cpp)
rushlight_configure_runtime(rushlight_wasm_limit)
