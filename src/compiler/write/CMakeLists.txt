target_sources(rushlight_compiler PRIVATE
  atomic_file.cpp
  registers.cpp
  rush_writer.cpp
  table.cpp
  weight_stream.cpp)
