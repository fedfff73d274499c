#include <algorithm>
#include <optional>

#include "frontend/errors.h"
#include "frontend/inputs.h"
#include "frontend/photos.h"
#include "support/bytes.h"
#include "support/tensors.h"
#include "support/zip.h"

namespace rushlight {
namespace {

namespace fs = std::filesystem;

// An array that holds an input for one sample, or for several.
class SampleBatch {
 public:
  /// With `prefers_splitting`, a batch is split even where the model would take it whole.
  SampleBatch(SharedTensor array, const InputInfo& input, bool prefers_splitting)
      : array_(std::move(array)) {
    const TensorView& view = array_.view;
    if (view.rank == input.rank + 1) {
      count_ = view.sizes[0];
      drops_dim_ = true;
    } else if (view.rank == input.rank && input.rank > 0) {
      const DimInfo& batch = input.dims[0];
      const bool is_split = prefers_splitting || view.sizes[0] > batch.max;
      if (is_split && batch.example > 0 && view.sizes[0] % batch.example == 0) {
        count_ = view.sizes[0] / batch.example;
      } else if (view.sizes[0] > batch.max && batch.min <= 1) {
        count_ = view.sizes[0];
      }
    }
  }

  int64_t count() const { return count_; }

  /// If `count` is 1, every index gives the same array.
  SharedTensor at(int64_t index) const {
    SharedTensor part = array_;
    TensorView& view = part.view;
    if (count_ > 1) {
      view.sizes[0] /= count_;
      view.data =
          view.as<std::byte>() + index * view.sizes[0] * view.strides[0] * size_of(view.dtype);
    }
    if (drops_dim_) {
      std::shift_left(view.sizes.begin(), view.sizes.end(), 1);
      std::shift_left(view.strides.begin(), view.strides.end(), 1);
      --view.rank;
    }
    return part;
  }

 private:
  SharedTensor array_;
  int64_t count_ = 1;
  bool drops_dim_ = false;
};

// "2.npy" comes before "10.npy".
std::vector<fs::path> entries_in_order(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    const bool is_data =
        entry.is_directory() || path.extension() == ".npy" || path.extension() == ".npz";
    if (is_data && !path.filename().string().starts_with('.')) entries.push_back(path);
  }
  if (error) fail("{}: cannot list it: {}", folder.string(), error.message());
  std::ranges::sort(entries, {}, [](const fs::path& path) {
    return std::pair(path.native().size(), path.native());
  });
  return entries;
}

/// Only to explain why a folder gave no samples, so it looks at just the first few files.
std::optional<fs::path> photo_in(const fs::path& folder) {
  constexpr int kMaxEntries = 1000;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, error);
  for (int i = 0; i < kMaxEntries && entry != fs::end(entry); ++i, entry.increment(error)) {
    if (entry->is_regular_file(error) && is_photo(map_file(entry->path()))) return entry->path();
  }
  return std::nullopt;
}

class SampleReader {
 public:
  explicit SampleReader(const MethodInfo& method) : method_(method) {}

  void read(const fs::path& path, int depth) {
    constexpr int kMaxDepth = 2;
    if (std::error_code unreadable; !fs::is_directory(path, unreadable)) {
      const SharedBytes file = map_file(path);
      if (!has_zip_signature(file.bytes))
        return add(path, {{path.stem().string(), file}}, depth == 0);
      return add(path,
                 with_context(place_of(path), [&] { return read_arrays(method_, file, true); }),
                 depth == 0);
    }
    std::vector<NpzMember> arrays;
    for (const fs::path& entry : entries_in_order(path)) {
      if (method_.input_count() > 1 && entry.extension() == ".npy") {
        arrays.push_back({entry.stem().string(), map_file(entry)});
      } else if (depth < kMaxDepth) {
        read(entry, depth + 1);
      }
    }
    if (!arrays.empty()) add(path, std::move(arrays), depth == 0);
  }

  std::vector<Sample> take() { return std::move(samples_); }

 private:
  std::string place_of(const fs::path& path) const {
    return fmt::format("calibration sample {}: {}", samples_.size(), path.string());
  }

  void add(const fs::path& path, std::vector<NpzMember> arrays, bool is_whole_set) {
    if (arrays.empty()) return;
    // A model with one input has no use for keys, so each array is more samples.
    if (method_.input_count() == 1 && arrays.size() > 1) {
      for (NpzMember& array : arrays) add(path, {std::move(array)}, false);
      return;
    }
    const std::string place = place_of(path);
    arrays = with_context(place, [&] { return match_members(method_, std::move(arrays)); });
    std::vector<SampleBatch> batches;
    int64_t count = 1;
    for (int i = 0; i < method_.input_count(); ++i) {
      const InputInfo input = method_.input(i);
      // A copy, as the compiler may read the samples again after the file has changed.
      const SampleBatch& batch =
          batches.emplace_back(copy_of(read_input(input, arrays[i].npy, place).view), input,
                               is_whole_set && method_.input_count() == 1);
      if (batch.count() != 1 && count != 1 && batch.count() != count) {
        fail("{}: input '{}': expected {} samples like the inputs before it, found {}",
             path.string(), input.name, count, batch.count());
      }
      if (batch.count() != 1) count = batch.count();
    }
    for (int64_t index = 0; index < count; ++index) {
      Sample& sample = samples_.emplace_back();
      for (const SampleBatch& batch : batches) sample.push_back(batch.at(index));
    }
  }

  const MethodInfo& method_;
  std::vector<Sample> samples_;
};

}  // namespace

std::vector<Sample> read_samples(const MethodInfo& method, const fs::path& path) {
  if (std::error_code unreadable; !fs::exists(path, unreadable)) {
    fail("{}: expected calibration data, found no such file or folder", path.string());
  }
  SampleReader reader(method);
  reader.read(path, 0);
  std::vector<Sample> samples = reader.take();
  if (samples.empty()) {
    if (const auto photo = photo_in(path); photo && method.input_count() > 0)
      refuse_photo(photo->string(), method.input(0));
    fail("{}: the calibration data is empty: expected .npy arrays with at least one sample for {}",
         path.string(), list_inputs(method));
  }
  return samples;
}

}  // namespace rushlight
