// HTTP between a connection and the endpoints.
#pragma once

#include <string>

#include "server/connection.h"
#include "server/fair_semaphore.h"
#include "server/models.h"

namespace rushlight::server {

/// What all connections share.
struct Service {
  std::string api_key;
  Models models;
  /// How many more requests may be at work or waiting.
  FairSemaphore places;
  int idle_seconds;
};

/// Answers the client's requests until it leaves, one is refused, or the server stops.
void serve_client(Service& service, Connection& client);
/// Tells the client that there are too many, without waiting for it.
void turn_away(Connection& client);

}  // namespace rushlight::server
