target_sources(rushlight_compiler PRIVATE
  lexer.cpp
  parse.cpp
  print.cpp)
