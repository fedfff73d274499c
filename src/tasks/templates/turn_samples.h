#pragma once

#include <string>
#include <vector>

#include "tasks/templates/chat_template.h"

namespace rushlight::tasks {

/// What a template writes around the messages of some sample conversations. A member is empty if
/// the template refuses those that would show it.
struct TurnSamples {
  explicit TurnSamples(const ChatTemplate& chat_template);

  /// All their text, which has the markers that the template puts together from pieces.
  std::string written;
  /// What follows the assistant's message where that is the last.
  std::string closing;
  /// From the assistant's message to the user's. Where turns are numbered, up to the number.
  std::string start_of_user_turn;

  // The texts between two messages. Of one that has a turn's number, the longer side of that.
  std::string to_user;
  std::vector<std::string> around_tools;
  std::vector<std::string> others;
};

}  // namespace rushlight::tasks
