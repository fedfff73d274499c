target_sources(rushlight_compiler PRIVATE
  device_table.cpp
  kernel_selection.cpp
  output_names.cpp
  registers.cpp
  rush_writer.cpp
  step_notes.cpp
  table.cpp
  weight_stream.cpp)
