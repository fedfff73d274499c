add_executable(read_digits digits/read_digits.cpp)
rushlight_configure(read_digits)
target_link_libraries(read_digits PRIVATE rushlight::runtime)

# embed/ and keywords/ are projects of their own. These keep the first under warnings and linters.
add_library(embedding_examples OBJECT embed/classify.cpp embed/compile.cpp)
rushlight_configure(embedding_examples)
