target_sources(rushlight_compiler PRIVATE
  assign.cpp
  backend.cpp
  cost.cpp
  partition.cpp
  schedule.cpp
  sides.cpp)
