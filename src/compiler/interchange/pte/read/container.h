// A .pte file and the .ptd files that go with it: their tables, and the bytes that those refer to.
#pragma once

#include <filesystem>
#include <map>

#include "compiler/interchange/schemas/pte_generated.h"
#include "compiler/interchange/schemas/tables.h"
#include "compiler/ir/constant.h"

namespace rushlight::pte {

/// The FlatBuffer of a delegate's blob, and the data after it.
struct Blob {
  SharedBytes table;
  SharedBytes data;
};

/// Every accessor throws Error if what it is asked for does not lie in the files.
class Container {
 public:
  /// The layout, if any, lies in the file that the bytes keep mapped.
  using Named = std::pair<SharedBytes, const pte_schema::TensorLayout*>;
  using NamedData = std::map<std::string, Named>;

  /// With no `data_files`, weights that the file lacks are sought in the .ptd files beside `path`.
  Container(const SharedBytes& file, std::filesystem::path path,
            std::span<const std::filesystem::path> data_files);

  const pte_schema::Program& program() const { return *program_; }

  /// The bytes of a constant, or of a state's initial value. They may extend past the tensor's end.
  SharedBytes contents_of(const pte_schema::Tensor& tensor) const;
  /// A blob that does not start with a header of this `magic` is only a FlatBuffer, with no data.
  Blob blob_of(const pte_schema::Delegate& delegate, std::string_view magic) const;
  /// A delegate's constant: by its name if it has one, and otherwise in the blob.
  SharedBytes data_at(const Blob& blob, const auto& place) const {
    return place.name() != nullptr && place.name()->size() > 0
               ? named(place.name()->str()).first
               : part_of(blob.data, place.offset(), place.size(), "a delegate's weight");
  }

  static SharedBytes part_of(const SharedBytes& whole, uint64_t offset, uint64_t size,
                             std::string_view what);
  static SharedBytes inside(const SharedBytes& owner, const flatbuffers::Vector<uint8_t>* bytes);

 private:
  SharedBytes segment(int64_t index) const;
  const Named& named(const std::string& name) const;

  SharedBytes file_;
  std::filesystem::path path_;
  const pte_schema::Program* program_;
  SharedBytes segments_;
  mutable NamedData named_;
  mutable bool has_looked_beside_ = false;
};

/// The leading bytes as a row-major tensor.
ConstantPtr constant_in(const SharedBytes& bytes, DType dtype, std::span<const int64_t> shape);
/// Throws Error if the shape is not one that a file could hold.
int64_t checked_byte_count(DType dtype, std::span<const int64_t> shape);

/// Unpacks rows of 4-bit values, stored two to a byte with an offset of 8, to `width` int8 values.
ConstantPtr unpacked_nibbles(const ConstantPtr& bytes, int64_t width, bool is_high_first);

/// The .ptd that a program's weights are taken from if none is named.
std::optional<std::filesystem::path> data_file_beside(const std::filesystem::path& program);

}  // namespace rushlight::pte
