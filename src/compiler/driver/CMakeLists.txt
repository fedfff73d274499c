target_sources(rushlight_compiler PRIVATE
  artifact.cpp
  backends.cpp
  comparison.cpp
  compile.cpp
  options.cpp
  simplified.cpp
  sources.cpp
  verify.cpp)
