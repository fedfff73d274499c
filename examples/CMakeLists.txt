add_executable(read_digits digits/read_digits.cpp)
rushlight_configure(read_digits)
target_link_libraries(read_digits PRIVATE rushlight::runtime)
