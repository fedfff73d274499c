#include "runtime/delegate/plugins.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <string>

#include "os/library.h"
#include "runtime/delegate/c_call.h"

namespace rushlight {
namespace {

constexpr const char* kEntry = "rushlight_get_plugin";
// Version 1 began with the fields up to `destroy`. A field after it must be looked for by `size`.
constexpr size_t kMinSize = offsetof(rushlight_plugin, destroy) + sizeof(void (*)(void*));

bool is_identifier(const char* text) {
  constexpr size_t kLongest = 64;
  if (text == nullptr) return false;
  const size_t length =
      std::strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
  return length > 0 && length <= kLongest && text[length] == '\0';
}

template <class... Parts>
Status unusable(std::string_view path, const Parts&... parts) {
  return Status(ErrorCode::kInvalidArgument, "the plug-in ", path, parts...);
}

Status failure_in(std::string_view name, std::string_view stage, std::string_view why) {
  return Status(ErrorCode::kCheckFailed, "the plug-in '", name, "' failed to ", stage, ": ", why);
}

}  // namespace

Result<const rushlight_plugin*> load_plugin(const char* path) {
  if (path == nullptr || *path == '\0')
    return Status(ErrorCode::kInvalidArgument, "expected the path of a plug-in, found none");
  // The system would look a bare name up in its own folders, and might find another library.
  const std::string file = std::string(std::strchr(path, '/') == nullptr ? "./" : "") + path;
  const auto library = os::Library::open(file.c_str(), kEntry);
  if (!library.ok()) {
    return unusable(path, ": expected a shared library that exports ", kEntry, ": ",
                    library.status().message());
  }
  const auto entry = reinterpret_cast<decltype(&rushlight_get_plugin)>(library->find(kEntry));
  const rushlight_plugin* plugin = entry();
  if (plugin == nullptr) return unusable(path, " returned NULL from ", kEntry);
  if (plugin->version != RUSHLIGHT_PLUGIN_VERSION) {
    return unusable(path, " was built for version ", plugin->version,
                    " of rushlight/plugin.h; expected version ", int{RUSHLIGHT_PLUGIN_VERSION});
  }
  if (plugin->size < kMinSize)
    return unusable(path, ": expected `size` to be sizeof(rushlight_plugin), found ", plugin->size);
  if (!is_identifier(plugin->name) || !is_identifier(plugin->format)) {
    return unusable(path,
                    ": expected a name and a format of 1 to 64 letters, digits, '-', '_' and '.'");
  }
  return plugin;
}

Plugins::~Plugins() {
  for (const Instance& instance : std::views::reverse(instances_))
    instance.plugin->destroy(instance.state);
}

Status Plugins::load(std::span<const char* const> paths, int threads) {
  threads_ = threads;
  for (const char* path : paths) {
    const auto loaded = load_plugin(path);
    if (!loaded.ok()) return loaded.status();
    const rushlight_plugin* plugin = *loaded;
    if (plugin->init == nullptr || plugin->execute == nullptr || plugin->destroy == nullptr)
      return unusable(path, " cannot run payloads: it lacks init, execute or destroy");
    if (const rushlight_plugin* other = find(plugin->name); other != nullptr && other != plugin)
      return unusable(path, " has the name of an earlier one, '", plugin->name, "'");
    plugins_.push_back(plugin);
  }
  return {};
}

const rushlight_plugin* Plugins::find(std::string_view name) const {
  const auto found = std::ranges::find(
      plugins_, name, [](const auto* plugin) { return std::string_view(plugin->name); });
  return found != plugins_.end() ? *found : nullptr;
}

bool Plugins::accepts(std::string_view target, std::string_view format) const {
  const rushlight_plugin* plugin = find(target);
  return plugin != nullptr && plugin->format == format;
}

// `init` waits for the first call, because that is when the interpreter compares the payload with
// its checksum. A payload lies in the file, so its address identifies it.
Status Plugins::run(const NpuJob& job) {
  const rushlight_plugin* plugin = find(job.target);
  auto instance = std::ranges::find_if(instances_, [&](const Instance& each) {
    return each.plugin == plugin && each.payload.data() == job.code.data() &&
           each.payload.size() == job.code.size();
  });
  if (instance == instances_.end()) {
    const rushlight_payload payload = {sizeof(payload), job.code.data(), job.code.size(), threads_};
    void* state = nullptr;
    if (const char* why = plugin->init(&payload, &state))
      return failure_in(job.target, "initialize a partition", why);
    instances_.push_back({plugin, job.code, state});
    instance = instances_.end() - 1;
  }
  const char* why = call_c(plugin->execute, instance->state, {job.inputs, job.outputs});
  return why == nullptr ? Status() : failure_in(job.target, "run a partition", why);
}

}  // namespace rushlight
