target_sources(rushlight_compiler PRIVATE
  causal_mask.cpp
  channel_values.cpp
  cleanup.cpp
  evaluate.cpp
  fold_channel_affine.cpp
  fold_constants.cpp
  fold_requantization.cpp
  fuse_reductions.cpp
  fuse_row_quantization.cpp
  fusion.cpp
  hoist_slices.cpp
  match.cpp
  match_attention.cpp
  match_composites.cpp
  match_gelu.cpp
  match_products.cpp
  match_quantized_layers.cpp
  match_rotations.cpp
  move_quantization.cpp
  nest_concats.cpp
  pipeline.cpp
  rearrange_weights.cpp
  simplify.cpp
  split_maps.cpp
  unroll_recurrences.cpp
  verify_graph.cpp)

# The names of scalar ops, which these bring into scope, would hide the graph ops of the same names.
set_source_files_properties(match_attention.cpp match_composites.cpp TARGET_DIRECTORY rushlight_compiler
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
