target_sources(rushlight_text PRIVATE
  added_tokens.cpp
  byte_level.cpp
  byte_pairs.cpp
  normalizer.cpp
  pre_tokenizer.cpp
  regex.cpp
  text_stream.cpp
  tokenizer.cpp)
