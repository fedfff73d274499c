#include "cli/options.h"

namespace rushlight::cli {

void add_embed(CLI::App& /*app*/) {}
void add_classify(CLI::App& /*app*/) {}

}  // namespace rushlight::cli
