// Compiles a model from C++:  compile digits.pt2 digits.rush
#include <cstdio>

#include <rushlight/compiler.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  try {
    const rushlight::ModelSource source = {.path = argv[1]};
    rushlight::compile({&source, 1}).save(argv[2]);
  } catch (const rushlight::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
