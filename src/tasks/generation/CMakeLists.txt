target_sources(rushlight_text PRIVATE
  beam_search.cpp
  chat_format.cpp
  drafter.cpp
  generator.cpp
  logits_processors.cpp
  reply.cpp
  sampler.cpp
  stop_filter.cpp
  token_cache.cpp
  turn_delimiter.cpp)
