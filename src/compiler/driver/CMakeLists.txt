target_sources(rushlight_compiler PRIVATE
  comparison.cpp
  compile.cpp
  product.cpp
  simplified.cpp
  sources.cpp
  verify.cpp)
