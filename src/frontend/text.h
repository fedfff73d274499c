// Text for people to read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rushlight {

/// `text` with control characters and stray bytes as `\xNN`, so that a name from a model cannot
/// steer the terminal. The characters in `kept` are left as they are.
std::string printable(std::string_view text, std::string_view kept = {});

/// Writes to stdout, through `printable` if that is a terminal. Returns false if the write failed.
bool print_text(std::string_view text);

/// "1 step" or "2 steps".
std::string count_of(int64_t count, std::string_view noun);
/// Such as "13.4 MiB".
std::string format_bytes(int64_t bytes);
/// Such as "4.21 ms".
std::string format_seconds(double seconds);

/// Rows of cells, printed in aligned columns.
class Table {
 public:
  /// A character for each column: '<' aligns it left and '>' right.
  explicit Table(std::string_view alignment) : alignment_(alignment) {}

  /// Requires a cell for each column.
  void add(std::vector<std::string> cells);
  /// Indented by two spaces, with a newline after each row.
  std::string text() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace rushlight
