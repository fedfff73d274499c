target_sources(rushlight_compiler PRIVATE print.cpp)
