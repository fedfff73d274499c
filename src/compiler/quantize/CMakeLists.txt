target_sources(rushlight_compiler PRIVATE
  calibrate.cpp
  choice.cpp
  guard.cpp
  layers.cpp
  noise.cpp
  non_finite.cpp
  observer.cpp
  quantize.cpp
  reach.cpp
  rewriter.cpp
  rounding.cpp
  samples.cpp
  scheme.cpp
  search.cpp
  storage.cpp
  trial.cpp
  weights.cpp)
