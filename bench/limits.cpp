// Prints the limits of the instruction set that a model would run on, for the benchmark:
//
//   rushlight_limits THREADS  ->  {"flops": 1.1e+11, "integer_ops": 2.2e+11, "bandwidth": 4.2e+10}
#include <charconv>
#include <cstring>
#include <iostream>

#include "cli/machine.h"
#include "rushlight/model.h"

int main(int argc, char** argv) {
  int threads = 0;
  if (argc == 2) std::from_chars(argv[1], argv[1] + std::strlen(argv[1]), threads);
  if (threads <= 0) {
    std::cerr << "usage: rushlight_limits THREADS\n";
    return 2;
  }
  const auto limits = rushlight::cli::measure_limits(rushlight::default_isa(), threads);
  std::cout << R"({"flops": )" << limits.flops << R"(, "integer_ops": )" << limits.integer_ops
            << R"(, "bandwidth": )" << limits.bandwidth << "}\n";
}
