#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

namespace rushlight {

/// Such as "a, b, c". `to_text` is called once for each item, in order.
template <class ToText = std::identity>
std::string comma_list(const auto& items, const ToText& to_text = {}) {
  std::string text;
  const char* separator = "";
  for (const auto& item : items) {
    text.append(separator).append(std::invoke(to_text, item));
    separator = ", ";
  }
  return text;
}

/// Returns the index of `item`, after appending it if it is missing.
template <class T>
int position_in(std::vector<T>& items, const T& item) {
  const auto position = std::ranges::find(items, item) - items.begin();
  if (position == std::ssize(items)) items.push_back(item);
  return static_cast<int>(position);
}

}  // namespace rushlight
