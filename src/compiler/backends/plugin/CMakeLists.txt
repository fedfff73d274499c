target_sources(rushlight_compiler PRIVATE backend.cpp partition_view.cpp)
