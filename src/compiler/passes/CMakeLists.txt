target_sources(rushlight_compiler PRIVATE
  cleanup.cpp
  evaluate.cpp
  fold_channel_affine.cpp
  fold_constants.cpp
  fusion.cpp
  pipeline.cpp)
