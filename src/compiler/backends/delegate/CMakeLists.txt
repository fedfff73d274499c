target_sources(rushlight_compiler PRIVATE partition.cpp)
