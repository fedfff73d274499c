// The endpoints that run a model. They know nothing of HTTP, and throw to refuse.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "frontend/json.h"
#include "server/connection.h"
#include "server/models.h"

namespace rushlight::server {

/// Sends one server-sent event, without waiting for the client.
using SendEvent = std::function<void(const Json& event)>;

struct Reply {
  std::string body;
  std::string type = "application/json";
  /// If set, the reply is the events that it sends. It may still refuse, until it sends the first.
  std::function<void(const SendEvent& send)> stream;
};

/// The fields of a multipart form, by name.
using Form = std::multimap<std::string, std::string, std::less<>>;

Reply chat_completions(Models& models, const Connection& client, std::string_view body);
Reply completions(Models& models, const Connection& client, std::string_view body);
Reply embeddings(Models& models, const Connection& client, std::string_view body);
Reply transcriptions(Models& models, const Connection& client, Form form);

}  // namespace rushlight::server
