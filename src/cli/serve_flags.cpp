#include "cli/options.h"

namespace rushlight::cli {

void add_serve(CLI::App& /*app*/) {}

}  // namespace rushlight::cli
