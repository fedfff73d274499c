#include "cli/commands.h"
#include "compiler/write/kernel_selection.h"
#include "frontend/files.h"
#include "support/error.h"

namespace rushlight::cli {

void kernels_command(const KernelsRequest& request) {
  require_extension(request.output, ".cpp");
  KernelSelection selection;
  for (const std::string& path : request.models) {
    const SharedBytes file = map_file(path);
    with_context(path, [&] { selection.add(file.bytes, request.has_npu); });
  }
  write_text(request.output, selection.source());
}

}  // namespace rushlight::cli
