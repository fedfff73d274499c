target_sources(rushlight_compiler PRIVATE
  cleanup.cpp
  evaluate.cpp
  fold_channel_affine.cpp
  fold_constants.cpp
  fusion.cpp
  match.cpp
  match_attention.cpp
  match_composites.cpp
  pipeline.cpp)
