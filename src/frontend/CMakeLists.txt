add_library(rushlight_frontend STATIC
  calibration.cpp
  description.cpp
  files.cpp
  inputs.cpp
  json.cpp
  npy.cpp
  npz.cpp
  photos.cpp
  report.cpp
  terminal.cpp
  text.cpp)
rushlight_configure(rushlight_frontend)
target_link_libraries(rushlight_frontend
  PUBLIC rushlight_compiler rushlight_support rushlight_tasks rushlight_zip
  PRIVATE LibArchive::LibArchive)
rushlight_join(rushlight_frontend frontend . OPTIMIZE -Og)
