// The table from which the program's flags, Python's keywords and their help all come.
#pragma once

#include <variant>

#include "rushlight/compiler.h"

namespace rushlight {

struct Option {
  using Overrides = decltype(QuantizationOptions::overrides);
  using Calibration = decltype(QuantizationOptions::calibration);
  using Attachments = decltype(CompileOptions::attachments);

  std::string heading;
  std::string keyword;
  /// With commas between its spellings, or empty. A bool's flag gives the opposite of its default.
  std::string flag;
  std::string value_name;
  /// Its type says how each front end reads a value. A plain double must be positive.
  std::variant<bool*, int64_t*, double*, std::optional<double>*, std::string*,
               std::vector<std::filesystem::path>*, Overrides*, Calibration*, Attachments*>
      field;
  /// For a bool, what its flag does.
  std::string help;
  /// If there are any, a string must be one of them.
  std::vector<std::string_view> choices = {};
  /// In Python, the keyword may be true where the field is false, or show its default as None.
  enum Form : uint8_t { kPlain, kNegated, kNoneByDefault } form = kPlain;

  /// Such as "expected 'a' or 'b', found 'c'", or empty if `text` is allowed.
  std::string objection_to(std::string_view text) const;
};

/// Its rows point into `options`.
std::vector<Option> option_table(CompileOptions& options);

/// Throws Error for a value that is not among its row's choices.
void check_choices(CompileOptions options);

}  // namespace rushlight
