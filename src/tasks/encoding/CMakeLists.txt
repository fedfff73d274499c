target_sources(rushlight_text PRIVATE
  batches.cpp
  classifier.cpp
  embedder.cpp
  forward.cpp
  pooling.cpp
  text_encoder.cpp)
