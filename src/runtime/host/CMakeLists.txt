add_library(rushlight_host OBJECT
  ../delegate/c_call.cpp
  ../delegate/delegates.cpp
  ../delegate/plugins.cpp
  c_api.cpp
  heap.cpp
  mapped_file.cpp
  model.cpp
  thread_pool.cpp)
rushlight_configure_runtime(rushlight_host SMALL)
# Every parallel step goes through the pool.
set_source_files_properties(thread_pool.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
rushlight_join(rushlight_host host . ../delegate)
target_link_libraries(rushlight_host PRIVATE rushlight_schema Threads::Threads)

# The runtime that apps link, as one library: the core, the tuned kernels and the GPU executor on
# an operating system.
get_target_property(objects rushlight_cpu ISA_OBJECTS)
foreach(part os core cpu gpu host)
  list(APPEND objects $<TARGET_OBJECTS:rushlight_${part}>)
endforeach()

add_library(rushlight_runtime STATIC ${objects})
add_library(rushlight_runtime_shared SHARED ${objects})
foreach(name runtime runtime_shared)
  rushlight_configure_product(rushlight_${name} ${name})
  set_target_properties(rushlight_${name} PROPERTIES OUTPUT_NAME rushlight)
endforeach()
set_target_properties(rushlight_runtime_shared PROPERTIES SOVERSION 1)
rushlight_export_only(rushlight_runtime_shared ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
