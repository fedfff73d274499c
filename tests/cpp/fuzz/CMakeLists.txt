add_library(fuzz_targets STATIC running.cpp targets.cpp ../pt2/support.cpp)
rushlight_configure(fuzz_targets)
target_include_directories(fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/tests/cpp)
target_compile_definitions(fuzz_targets PRIVATE RUSHLIGHT_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
target_link_libraries(fuzz_targets PRIVATE graph_test_support rushlight_frontend LibArchive::LibArchive)

rushlight_add_test(findings_test SOURCES findings_test.cpp LIBRARIES fuzz_targets)

# Only the preset "fuzz" can link it.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp mutate_text.cpp)
rushlight_configure(fuzzer)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_compile_options(fuzzer PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=fuzzer-no-link>)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
