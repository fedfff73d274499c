target_sources(rushlight_compiler PRIVATE
  cleanup.cpp
  evaluate.cpp
  fold_channel_affine.cpp
  fold_constants.cpp
  fusion.cpp
  match.cpp
  match_attention.cpp
  match_composites.cpp
  match_quantized_layers.cpp
  move_quantization.cpp
  pipeline.cpp)
