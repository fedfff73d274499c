#pragma once

#include <string>

namespace rushlight {

/// Where in the user's model something came from. Any part may be empty.
struct SourceLocation {
  std::string module;  ///< "layer1.0.conv1"; empty for the root module.
  /// The classes of the root module and on down to that one, with spaces between them:
  /// "resnet.ResNet torch.nn.modules.conv.Conv2d".
  std::string module_types;
  std::string line;  ///< "resnet.py:92": the file's name without its folders.

  bool operator==(const SourceLocation&) const = default;
};

/// Such as "module layer1.0.conv1, resnet.py:92", for messages.
std::string describe(const SourceLocation& source);

}  // namespace rushlight
