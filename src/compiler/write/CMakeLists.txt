target_sources(rushlight_compiler PRIVATE
  atomic_file.cpp
  device_table.cpp
  registers.cpp
  rush_writer.cpp
  table.cpp
  weight_stream.cpp)
