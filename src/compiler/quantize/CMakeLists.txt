target_sources(rushlight_compiler PRIVATE
  activations.cpp
  calibrate.cpp
  choice.cpp
  layers.cpp
  noise.cpp
  observer.cpp
  quantize.cpp
  rewriter.cpp
  rounding.cpp
  samples.cpp
  scheme.cpp
  search.cpp
  trial.cpp
  weights.cpp)
