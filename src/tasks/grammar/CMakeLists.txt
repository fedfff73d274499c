target_sources(rushlight_text PRIVATE
  reply_format.cpp)
