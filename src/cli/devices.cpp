#include <fmt/core.h>

#include "cli/commands.h"
#include "frontend/errors.h"
#include "frontend/json.h"
#include "frontend/text.h"
#include "rushlight/gpu.h"

namespace rushlight::cli {

void devices_command(const DevicesRequest& request) {
  std::vector<Json> entries;
  Table table("><<><");
  table.add({"device", "name", "kind", "memory", "driver"});
  for (const DeviceInfo& device : value_of(available_devices(request.backend))) {
    table.add({std::to_string(entries.size()), device.name, std::string(name_of(device.kind)),
               device.memory_bytes > 0 ? format_bytes(device.memory_bytes) : "-",
               device.driver + (device.obstacle.empty() ? "" : "; unusable: " + device.obstacle)});
    entries.push_back(Json::object(
        {{"name", device.name},
         {"kind", name_of(device.kind)},
         {"memory_bytes", device.memory_bytes},
         {"driver", device.driver},
         {"obstacle", device.obstacle.empty() ? Json::null() : Json(device.obstacle)}}));
  }
  fmt::print("{}", request.json ? Json::array(entries).text() + "\n" : table.text());
}

}  // namespace rushlight::cli
