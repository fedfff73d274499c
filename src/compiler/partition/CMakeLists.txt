target_sources(rushlight_compiler PRIVATE
  assign.cpp
  cost.cpp
  partition.cpp
  schedule.cpp
  sides.cpp)
