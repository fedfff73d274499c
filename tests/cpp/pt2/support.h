// Builds, edits and prints the archives and programs that the reader's tests use.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/import/aten/program.h"

namespace rushlight::pt2 {

using Members = std::vector<std::pair<std::string, std::string>>;

SharedBytes bytes_of(std::string_view text);
std::string string_of(const SharedBytes& bytes);

/// A file in tests/data/pt2-versions.
SharedBytes fixture(std::string_view name);

/// `options` are libarchive's.
SharedBytes make_zip(const Members& members, const char* options = "compression=store");

/// `zip` with new contents for the member whose name ends in `suffix`.
SharedBytes with_member(const SharedBytes& zip, std::string_view suffix,
                        const std::function<std::string(std::string)>& edit);
/// `zip` with the first `from` in that member replaced.
SharedBytes with_edit(const SharedBytes& zip, std::string_view suffix, std::string_view from,
                      std::string_view to);

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

/// In prefix form, such as "(+ 1 x.0)".
std::string show(const aten::Formula& formula);

}  // namespace rushlight::pt2
