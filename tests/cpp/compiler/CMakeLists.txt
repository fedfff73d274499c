add_library(graph_test_support STATIC lexer.cpp parse.cpp support.cpp)
rushlight_configure(graph_test_support)
target_include_directories(graph_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests/cpp)
target_link_libraries(graph_test_support PUBLIC rushlight_compiler)

rushlight_add_test(compiler_test
  SOURCES
    composite_test.cpp
    error_feedback_test.cpp
    hoist_slices_test.cpp
    lowering_test.cpp
    packing_test.cpp
    passes_test.cpp
    quantize_test.cpp
    round_trip_test.cpp
    sym_int_test.cpp
    text_test.cpp
    verify_test.cpp
  LIBRARIES graph_test_support)
