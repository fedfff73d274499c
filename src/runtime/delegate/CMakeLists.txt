set(sources c_call.cpp delegates.cpp plugins.cpp)
target_sources(rushlight_host PRIVATE ${sources})
# They compute nothing, and apps count the library's bytes.
set_source_files_properties(${sources} TARGET_DIRECTORY rushlight_host
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
