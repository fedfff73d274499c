target_sources(rushlight_text PRIVATE
  added_tokens.cpp
  bert_classes.cpp
  byte_level.cpp
  byte_pairs.cpp
  character_map.cpp
  characters.cpp
  normalizer.cpp
  post_processor.cpp
  pre_tokenizer.cpp
  regex.cpp
  text_stream.cpp
  tokenizer.cpp
  trie.cpp
  unigram.cpp
  word_pieces.cpp)
