#include <random>

#include <gmock/gmock.h>

#include "compiler/import/pt2/reader.h"
#include "pt2/support.h"

namespace rushlight::pt2 {
namespace {

using namespace std::string_view_literals;
using testing::AllOf;
using testing::HasSubstr;

constexpr std::string_view kGraph = "models/model.json";
constexpr std::string_view kWeights = "weights_config.json";

std::string read_error(const SharedBytes& archive) {
  return error_of([&] { read(archive); });
}

std::string error_after(std::string_view member, std::string_view from, std::string_view to) {
  return read_error(with_edit(fixture("torch-2.14.pt2"), member, from, to));
}

/// The error after an edit to the pickled weights of torch 2.8.
std::string error_after_pickle_edit(std::string_view from, std::string_view to) {
  return read_error(
      with_member(fixture("torch-2.8.pt2"), "weights/model.pt", [&](const std::string& saved) {
        return string_of(with_edit(bytes_of(saved), "data.pkl", from, to));
      }));
}

TEST(BadFile, SaysWhatItIsAndWhatToDo) {
  const std::pair<SharedBytes, const char*> cases[] = {
      {bytes_of(""), "an empty file"},
      {bytes_of("P"), "not a zip archive"},
      {bytes_of("\x89RUSH\r\n\0"sv), "a .rush file"},
      {bytes_of("GGUF\3"), "GGUF"},
      {bytes_of("\x08\x0a\x12\x07pytorch"), "ONNX"},
      {bytes_of("\x08\x01\0\0\0\0\0\0{\"a\""sv), "safetensors"},
      {make_zip({{"a.txt", "a"}}), "no program"},
      {make_zip({{"m/archive_format", "pt2"}}), "failed save"},
      {make_zip({{"m/archive_format", "pt2"}, {"m/data/aotinductor/model/a.so", ""}}),
       "AOTInductor"},
      {make_zip({{"m/data.pkl", ""}, {"m/data/0", ""}}), "state dict"},
      {make_zip({{"m/data.pkl", ""}, {"m/constants.pkl", ""}}), "TorchScript"},
      {fixture("inputs.npz"), ".npz"},
  };
  for (const auto& [bytes, found] : cases) {
    EXPECT_THAT(read_error(bytes), AllOf(HasSubstr(found), HasSubstr("torch.export.save(")));
  }
  EXPECT_THAT(read_error(bytes_of("version https://git-lfs.github.com/spec/v1\n")),
              HasSubstr("git lfs pull"));
}

// A cut can leave the directory of a nested zip as the last one in the file.
TEST(BadFile, Truncated) {
  for (const char* name : {"torch-2.6.pt2", "torch-2.8.pt2", "torch-2.14.pt2"}) {
    const std::string whole = string_of(fixture(name));
    for (size_t size = 4; size < whole.size(); size += 97) {
      ASSERT_THAT(read_error(bytes_of(whole.substr(0, size))), HasSubstr("truncated"))
          << name << " cut to " << size;
    }
  }
}

TEST(BadFile, OtherSchemaOrByteOrder) {
  EXPECT_THAT(error_after(kGraph, R"("major": 8)", R"("major": 9)"),
              HasSubstr("expected export schema version 8, found version 9"));
  EXPECT_EQ(error_after(kGraph, R"("minor": 20)", R"("minor": 99, "new": [])"), "no error");
  EXPECT_THAT(error_after("byteorder", "little", "big"), HasSubstr("little-endian"));
}

TEST(BadFile, MalformedGraphSaysWhere) {
  EXPECT_THAT(error_after(kGraph, R"("as_ints": [1)", R"("as_ints": ["1")"),
              HasSubstr("model.json: at $.graph_module.graph.nodes[1].inputs[3].arg.as_ints[0]"));
  EXPECT_THAT(error_after(kGraph, "Symbol(", "Symbol(("),
              AllOf(HasSubstr("tensor_values.x.sizes[0]"), HasSubstr("at column")));
}

TEST(BadFile, TensorsMustLieInTheirStorage) {
  const auto with_offset = [](const std::string& offset) {
    return error_after(kWeights, R"("storage_offset": {"as_int": 0)",
                       R"("storage_offset": {"as_int": )" + offset);
  };
  EXPECT_EQ(with_offset("1"),
            "cannot load 'conv.weight': it needs 292 bytes, but its storage has 288");
  EXPECT_THAT(with_offset("-1"), HasSubstr("negative"));
  EXPECT_THAT(with_offset("4611686018427387904"), HasSubstr("overflow"));
  EXPECT_THAT(error_after_pickle_edit("QK\0"sv, "QK\1"), HasSubstr("it needs 292 bytes"));
}

TEST(BadFile, UnusableWeights) {
  const SharedBytes meta =
      with_member(fixture("torch-2.14.pt2"), "weight_0", [](const std::string&) { return ""; });
  EXPECT_THAT(read_error(meta), AllOf(HasSubstr("conv.weight"), HasSubstr("'meta' device")));
  EXPECT_THAT(error_after(kWeights, R"("dtype": 7)", R"("dtype": 29)"), HasSubstr("float8_e4m3fn"));
  EXPECT_THAT(error_after(kWeights, "conv.weight", "other"), HasSubstr("missing"));
  EXPECT_THAT(error_after_pickle_edit("_rebuild_tensor_v2", "_rebuild_wrapper_subclass"),
              HasSubstr("expected a plain, dense tensor"));
}

TEST(BadFile, SampleInputsFailOnlyWhenAskedFor) {
  for (const char* contents : {"", "junk"}) {
    const std::vector<aten::Program> programs = read(with_member(
        fixture("torch-2.14.pt2"), "model.pt", [&](const std::string&) { return contents; }));
    EXPECT_THAT(error_of(programs.at(0).sample_inputs), HasSubstr("sample inputs"));
  }
}

// Any other exception fails the test, as does any finding of the sanitizers.
TEST(BadFile, RandomDamageGivesOnlyCompileErrors) {
  std::mt19937 random(1);
  for (const char* name : {"torch-2.6.pt2", "torch-2.14.pt2", "features.pt2"}) {
    const std::string whole = string_of(fixture(name));
    int rejected = 0;
    for (int trial = 0; trial < 400; ++trial) {
      std::string damaged = whole;
      const char byte = trial % 2 ? static_cast<char>(random()) : whole[random() % whole.size()];
      damaged[random() % whole.size()] = byte;
      rejected += error_of([&] {
                    for (const aten::Program& program : read(bytes_of(damaged)))
                      program.sample_inputs();
                  }) != "no error";
    }
    EXPECT_GT(rejected, 100) << name;
  }
}

}  // namespace
}  // namespace rushlight::pt2
