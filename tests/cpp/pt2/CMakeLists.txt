rushlight_add_test(pt2_test
  SOURCES bad_file_test.cpp parsers_test.cpp reader_test.cpp support.cpp zip_test.cpp
  LIBRARIES rushlight_compiler LibArchive::LibArchive)
