target_sources(rushlight_compiler PRIVATE
  assign.cpp
  cost.cpp
  example_call.cpp
  kernel_selector.cpp
  outline.cpp
  partition.cpp
  schedule.cpp
  sides.cpp)
