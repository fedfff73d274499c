#include "cli/commands.h"
#include "cli/overview.h"
#include "cli/page/page.h"
#include "cli/workload.h"
#include "frontend/description.h"
#include "frontend/files.h"
#include "frontend/report.h"
#include "frontend/text.h"

namespace rushlight::cli {

void inspect_command(const InspectRequest& request) {
  if (request.html) require_extension(*request.html, ".html");
  CallRequest call = request.call;
  call.model.verify = call.model.verify.value_or(true);
  call.model.measures_quantization = request.html.has_value();
  if (!request.profile) {
    call.model.threads = 1;
    call.model.device = ModelOptions::kNoDevice;
  }
  OpenModel open = open_model(call.model);
  const Program& program = open.model.program();
  Json::Members members = json_members(program);
  std::optional<Profile> profile;
  if (request.profile) {
    Workload workload(open, call);
    profile = workload.profile({});
    members.insert(members.end(),
                   {{"profiled_method", workload.method().name()}, {"profile", profile->json()}});
  }

  if (request.html) {
    members.emplace_back("file", std::filesystem::path(call.model.path).filename().string());
    if (open.compiled && open.compiled->report())
      members.emplace_back("quantization", to_json(*open.compiled->report()));
    write_text(*request.html, page_showing(Json::object(members)));
    return fmt::print("Wrote {}\n", printable(*request.html));
  }
  if (request.json) return fmt::print("{}\n", Json::object(members).text());

  const std::string name =
      fmt::format("{}: {}{}", printable(call.model.path), format_bytes(program.file_bytes()),
                  open.compiled ? " when compiled" : "");
  fmt::print("{}", overview_of(program, name));
  for (int i = 0; i < program.method_count(); ++i)
    fmt::print("\n{}", overview_of(program.method(i)));
  if (profile) fmt::print("\n{}", profile->text());
}

}  // namespace rushlight::cli
