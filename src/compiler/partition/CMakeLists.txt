target_sources(rushlight_compiler PRIVATE
  assign.cpp
  cost.cpp
  kernel_selector.cpp
  outline.cpp
  partition.cpp
  schedule.cpp
  sides.cpp)
