find_package(Threads REQUIRED)

add_executable(rushlight_limits limits.cpp)
rushlight_configure(rushlight_limits)
# A limit must not depend on the build type, and it needs the FMA contraction that we otherwise bar.
target_compile_options(rushlight_limits PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(rushlight_limits PRIVATE Threads::Threads)
add_subdirectory(kernels)
