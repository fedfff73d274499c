add_library(rushlight_machine STATIC machine.cpp)
rushlight_configure(rushlight_machine)
# A limit must not depend on the build type.
target_compile_options(rushlight_machine PRIVATE -O2)
target_link_libraries(rushlight_machine PRIVATE rushlight_runtime Threads::Threads)

add_executable(rushlight_cli
  bench.cpp
  compile.cpp
  compile_flags.cpp
  devices.cpp
  encode.cpp
  encode_flags.cpp
  generate.cpp
  generate_flags.cpp
  inspect.cpp
  kernels.cpp
  main.cpp
  open_model.cpp
  options.cpp
  profile.cpp
  run.cpp
  serve.cpp
  serve_flags.cpp
  trace.cpp
  transcribe.cpp
  transcribe_flags.cpp
  verify.cpp
  workload.cpp)
add_executable(rushlight::cli ALIAS rushlight_cli)
add_subdirectory(page)
rushlight_configure(rushlight_cli)
set_target_properties(rushlight_cli PROPERTIES OUTPUT_NAME rushlight EXPORT_NAME cli)
target_link_libraries(rushlight_cli PRIVATE rushlight_frontend rushlight_machine rushlight_server CLI11::CLI11)
target_link_options(rushlight_cli PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--gc-sections>)
# Optional. It halves the compile time of very large graphs, whose many small objects scatter
# glibc's heap. The sanitizers need their own allocator.
find_package(mimalloc QUIET)
if(TARGET mimalloc AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_libraries(rushlight_cli PRIVATE mimalloc)
endif()
# Optimising CLI11 takes longer than compiling the rest of the program, and gains nothing.
rushlight_join(rushlight_cli parser main.cpp options.cpp encode_flags.cpp generate_flags.cpp
  serve_flags.cpp transcribe_flags.cpp OPTIMIZE -O0)
rushlight_join(rushlight_cli cli . OPTIMIZE -Og)
