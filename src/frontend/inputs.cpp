#include "frontend/inputs.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <ranges>

#include "base/index.h"
#include "base/scalar.h"
#include "frontend/description.h"
#include "frontend/errors.h"
#include "frontend/npy.h"
#include "frontend/photos.h"
#include "frontend/terminal.h"
#include "frontend/text.h"
#include "support/bytes.h"
#include "support/lists.h"
#include "support/tensors.h"
#include "support/zip.h"

namespace rushlight {
namespace {

/// The input that a key of a .npz stands for. A name wins over a position.
std::optional<int> input_for(const MethodInfo& method, std::string_view key) {
  // An export puts the names of arguments into lower case.
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (int i = 0; i < method.input_count(); ++i) {
    if (std::ranges::equal(method.input(i).name, key, {}, lower, lower)) return i;
  }
  for (const std::string_view prefix : {"arr_", "input_", ""}) {
    for (int i = 0; i < method.input_count(); ++i) {
      if (key == fmt::format("{}{}", prefix, i)) return i;
    }
  }
  return std::nullopt;
}

void check_size(const InputInfo& input, const NpzMember& array, bool holds_samples) {
  const int extra = static_cast<int>(array.shape.size()) - input.rank;
  bool fits = extra == 0 || (holds_samples && extra == 1);
  for (int dim = holds_samples && extra == 0 ? 1 : 0; fits && dim < input.rank; ++dim)
    fits = array.shape[dim + extra] <= input.dims[dim].max;
  // A small array is left to the model, whose message also knows how sizes are related.
  constexpr double kSmall = 1 << 20;
  if (fits ||
      std::accumulate(array.shape.begin(), array.shape.end(), 1.0, std::multiplies()) <= kSmall)
    return;
  fail("array '{}': input '{}': expected {}, found {}", array.key, input.name, type_of(input),
       format_shape(array.shape));
}

}  // namespace

SharedTensor read_input(const InputInfo& input, const SharedBytes& npy, const std::string& place) {
  if (is_photo(npy)) refuse_photo(place, input);
  return with_context(place, [&] {
    const auto [tensor, stored] = read_npy(npy);
    const std::string_view wanted = name_of(input.dtype);
    if (stored == wanted) return tensor;
    const std::string mismatch =
        fmt::format("input '{}': expected {}, found {}", input.name, wanted, stored);
    if (!is_same_kind(tensor.view.dtype, input.dtype)) fail("{}", mismatch);
    SharedTensor result = with_context(
        mismatch, [view = tensor.view, &input] { return converted(view, input.dtype); });
    print_note(
        fmt::format("{}: converted {} to {} for input '{}'", place, stored, wanted, input.name));
    return result;
  });
}

std::vector<NpzMember> match_members(const MethodInfo& method, std::vector<NpzMember> members) {
  if (method.input_count() == 1 && members.size() == 1) return members;
  const auto quoted = [](const NpzMember& member) { return fmt::format("'{}'", member.key); };
  const auto reject = [&](const std::string& problem) {
    fail("{}. Expected {}, each by name or as arr_0, arr_1 and so on; found {}", problem,
         list_inputs(method), members.empty() ? "no arrays" : comma_list(members, quoted));
  };

  std::vector<NpzMember> matched(method.input_count());
  for (const NpzMember& member : members) {
    const std::optional<int> index = input_for(method, member.key);
    if (!index) reject(fmt::format("'{}' is not an input", member.key));
    if (!matched[*index].key.empty()) {
      reject(fmt::format("input '{}' is given twice", method.input(*index).name));
    }
    matched[*index] = member;
  }
  for (int i = 0; i < method.input_count(); ++i) {
    if (matched[i].key.empty()) reject(fmt::format("input '{}' is missing", method.input(i).name));
  }
  return matched;
}

std::vector<NpzMember> read_arrays(const MethodInfo& method, const SharedBytes& npz,
                                   bool holds_samples) {
  return read_npz(npz, [&](std::vector<NpzMember> arrays) {
    const bool ignores_keys = holds_samples && (method.input_count() == 1 || arrays.empty());
    if (!ignores_keys) arrays = match_members(method, std::move(arrays));
    for (int i = 0; i < std::ssize(arrays); ++i)
      check_size(method.input(ignores_keys ? 0 : i), arrays[i], holds_samples);
  });
}

std::vector<SharedTensor> read_inputs(const MethodInfo& method, std::span<const std::string> paths,
                                      const Program* program) {
  std::vector<SharedBytes> files;
  for (const std::string& path : paths) {
    files.push_back(map_file(path));
    if (paths.size() > 1 && has_zip_signature(files.back().bytes)) {
      fail("{}: a .npz holds all the inputs, so it must be the only --input", path);
    }
  }

  if (method.input_count() == 1 && std::ranges::any_of(files, is_photo))
    return {read_photos(program, method.input(0), paths)};

  std::vector<SharedTensor> inputs;
  if (files.size() == 1 && has_zip_signature(files[0].bytes)) {
    const auto members = with_context(
        paths[0], [&] { return match_members(method, read_arrays(method, files[0], false)); });
    for (int i = 0; i < method.input_count(); ++i) {
      const std::string place = fmt::format("{}, array '{}'", paths[0], members[i].key);
      inputs.push_back(read_input(method.input(i), members[i].npy, place));
    }
    return inputs;
  }

  if (std::ssize(files) != method.input_count()) {
    fail("--input: expected {}, found {}", list_inputs(method),
         count_of(std::ssize(files), "file"));
  }
  for (int i = 0; i < method.input_count(); ++i) {
    inputs.push_back(read_input(method.input(i), files[i], paths[i]));
  }
  return inputs;
}

std::vector<SharedTensor> make_up_inputs(const MethodInfo& method, int64_t integer) {
  std::vector<SharedTensor> inputs;
  uint32_t random = 1;
  for (int index = 0; index < method.input_count(); ++index) {
    const InputInfo input = method.input(index);
    std::vector<int64_t> shape(input.rank);
    for (int dim = 0; dim < input.rank; ++dim) shape[dim] = input.dims[dim].example;
    const TensorView& view = inputs.emplace_back(allocate_tensor(input.dtype, shape)).view;
    for (int64_t i = 0, count = view.element_count(); i < count; ++i) {
      random = random * 1664525 + 1013904223;  // A full-period linear congruential generator.
      const double real = ((random >> 22) + 1) / 1024.0;
      store(view, i, is_float(view.dtype) ? Scalar::of_real(real) : Scalar::of_integer(integer));
    }
  }
  return inputs;
}

std::string list_inputs(const MethodInfo& method) {
  if (method.input_count() == 0) return "no inputs";
  const auto input = [&](int i) {
    return fmt::format("{}: {}", method.input(i).name, type_of(method.input(i)));
  };
  return fmt::format("{} ({})", count_of(method.input_count(), "input"),
                     comma_list(std::views::iota(0, method.input_count()), input));
}

Arguments::Arguments(const MethodInfo& method, std::vector<SharedTensor> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    views_.push_back(copies_.emplace_back(copy_of(inputs[i].view)).view);
    const int index = static_cast<int>(i);
    if (index < method.input_count() && method.input(index).is_mutated) {
      mutated_.emplace_back(i, std::move(inputs[i]));
    }
  }
}

void Arguments::restore() {
  for (const auto& [index, first] : mutated_) copy_elements(first.view, views_[index]);
}

}  // namespace rushlight
