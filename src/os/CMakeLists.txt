# The headers here say what Rushlight needs of an operating system, and one folder provides it.
add_library(rushlight_os OBJECT posix/cgroup.cpp posix/file.cpp posix/library.cpp posix/memory.cpp
  posix/system.cpp posix/threads.cpp)
rushlight_configure_runtime(rushlight_os SMALL)
rushlight_join(rushlight_os os posix)
set(RUSHLIGHT_OS_ENTROPY ${CMAKE_CURRENT_SOURCE_DIR}/posix/entropy.cpp PARENT_SCOPE)

# What only the compiler, the tasks and the server need.
add_library(rushlight_os_tools STATIC EXCLUDE_FROM_ALL posix/process.cpp posix/socket.cpp
  posix/tool_files.cpp)
rushlight_configure(rushlight_os_tools)
target_link_libraries(rushlight_os_tools PUBLIC rushlight_runtime)
