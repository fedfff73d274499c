# The headers here say what Rushlight needs of an operating system, and a folder provides it.
add_library(rushlight_os OBJECT posix/library.cpp)
rushlight_configure_runtime(rushlight_os SMALL)
