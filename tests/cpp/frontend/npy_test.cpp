// Damaged and unusual files, which the sanitizers watch here. tests/python holds the reader and the
// writer to NumPy itself.
#include "frontend/npy.h"

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "rushlight/error.h"
#include "support/tensors.h"

namespace rushlight {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string npy(const std::string& header, const std::string& data) {
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(header.size()) + '\0' + header +
         data;
}

/// From a block of exactly the file's size, so that reading past its end is caught.
NpyArray read(std::string_view contents) {
  const auto block = std::make_shared<std::vector<char>>(contents.begin(), contents.end());
  return read_npy({std::as_bytes(std::span(*block)), block});
}

std::vector<int64_t> values_of(const NpyArray& array) {
  const SharedTensor wide = converted(array.tensor.view, DType::kI64);
  return {wide.view.as<int64_t>(), wide.view.as<int64_t>() + wide.view.element_count()};
}

const std::string& column_major_file() {
  static const std::string kFile =
      npy("{'descr': '>u2', 'fortran_order': True, 'shape': (2, 2), }\n",
          std::string("\0\1\0\2\1\0\xff\xff", 8));
  return kFile;
}

TEST(Npy, ReadsBigEndianColumnMajor) {
  const NpyArray array = read(column_major_file());
  EXPECT_EQ(array.stored_dtype, "uint16");
  EXPECT_THAT(values_of(array), ElementsAre(1, 256, 2, 65535));
}

TEST(Npy, ReadsHeadersFromOtherWriters) {
  const auto file = npy(R"({"shape":(3L,),"fortran_order":False,"descr":"i1"})", "\1\2\xff");
  EXPECT_THAT(values_of(read(file)), ElementsAre(1, 2, -1));
}

TEST(Npy, AnyByteButZeroIsTrue) {
  const auto file =
      npy("{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}", std::string("\0\1\xfe", 3));
  const NpyArray array = read(file);
  EXPECT_THAT(std::span(array.tensor.view.as<uint8_t>(), 3), ElementsAre(0, 1, 1));
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string& file = column_major_file();
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_THROW(read(file.substr(0, size)), Error) << size;
  }
}

TEST(Npy, ReadsOrRefusesEveryChangeOfOneByte) {
  int refused = 0;
  for (size_t at = 0; at < column_major_file().size(); ++at) {
    for (const char byte : std::string("\0\xff'(),-09[{}", 12)) {
      std::string file = column_major_file();
      file[at] = byte;
      try {
        EXPECT_LE(values_of(read(file)).size(), 4);
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(Npy, RefusesImpossibleShapes) {
  for (const std::string shape :
       {"(-1,)", "(4294967296, 4294967296)", "(0, 4611686018427387904)"}) {
    const auto file = npy("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}", "");
    EXPECT_THAT([&] { read(file); }, ThrowsMessage<Error>(HasSubstr("no tensor can have")));
  }
}

}  // namespace
}  // namespace rushlight
