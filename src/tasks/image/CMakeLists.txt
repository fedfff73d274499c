# Preprocessing needs no library, and so belongs to rushlight_text. Decoding belongs to rushlight_tasks.
target_sources(rushlight_text PRIVATE
  pixel_steps.cpp
  preprocessor.cpp
  resize.cpp)
target_sources(rushlight_tasks PRIVATE
  image.cpp
  jpeg.cpp
  orientation.cpp
  png.cpp)
# At -O2, GCC vectorises no loop whose length it does not know.
set_source_files_properties(resize.cpp TARGET_DIRECTORY rushlight_text
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

include(Codecs.cmake)
target_link_libraries(rushlight_tasks PRIVATE rushlight_exif rushlight_jpeg rushlight_png)
