target_sources(rushlight_compiler PRIVATE
  backend.cpp
  partition.cpp
  payloads.cpp
  prepare.cpp
  target.cpp
  vendor.cpp)
