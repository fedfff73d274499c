target_sources(rushlight_text PRIVATE
  call_form.cpp
  calls.cpp
  characters.cpp
  formats.cpp
  grammar.cpp
  json_grammar.cpp
  matcher.cpp
  numbers.cpp
  pattern.cpp
  regular.cpp
  reply_format.cpp
  schema.cpp
  shape.cpp
  vocabulary.cpp)
