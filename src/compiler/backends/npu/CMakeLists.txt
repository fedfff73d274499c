target_sources(rushlight_compiler PRIVATE
  partition.cpp
  payloads.cpp
  prepare.cpp
  target.cpp
  vendor.cpp)
