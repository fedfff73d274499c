#include "rushlight/verify.h"

#include "cli/open_model.h"
#include "frontend/inputs.h"
#include "frontend/report.h"
#include "frontend/terminal.h"

namespace rushlight::cli {

void verify_command(const CallRequest& request) {
  Compilation compilation(request.model.compile_flags);
  VerifyOptions options = {compilation.options(), options_of(request.model),
                           request.method.value_or("")};
  if (!request.inputs.empty())
    options.inputs = [&](const MethodInfo& method) { return read_inputs(method, request.inputs); };
  const Verification result = verify({.path = request.model.path}, options);
  compilation.finish();
  for (const std::string& note : result.notes) print_note(note);
  fmt::print("{}", outputs_text(result));
  if (result.first_divergence) fail("{}", divergence_text(*result.first_divergence));
  fmt::print("{}\n",
             coloured("The compiled program agrees with the reference run.", Colour::kGreen));
}

}  // namespace rushlight::cli
