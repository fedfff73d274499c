#include <algorithm>

#include "compiler/import/pt2/archive.h"
#include "format/header.h"
#include "support/error.h"

namespace rushlight::pt2 {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExport =
    "torch.export.save(torch.export.export(model, example_args), \"model.pt2\")";
constexpr std::string_view kFromOriginal = "export the PyTorch model that it came from";
constexpr std::string_view kFromWeights = "load it into its PyTorch model, then export that";

[[noreturn]] void reject(std::string_view found, std::string_view remedy) {
  fail("expected a .pt2 archive, found {}; {}: {}", found, remedy, kExport);
}

struct FileSignature {
  size_t offset;
  std::string_view bytes;
  std::string_view found;
  std::string_view remedy;
};

constexpr FileSignature kSignatures[] = {
    {0,
     {kMagic.data(), kMagic.size()},
     "a .rush file, which is already compiled and can be run as it is",
     "to compile again, export the PyTorch model that it came from"},
    {4, "FT01", "an ExecuTorch weights file (.ptd), which belongs beside its .pte", kFromOriginal},
    {4, "TFL3", "a TensorFlow Lite model", kFromOriginal},
    {0, "GGUF", "a GGUF file", kFromOriginal},
    {0, "\x93NUMPY", "a NumPy array", "export a PyTorch model"},
    // The top of a 64-bit length, then the JSON header.
    {4, "\0\0\0\0{"sv, "a safetensors file, which holds only weights", kFromWeights},
    // A pickle of the magic number that torch.save wrote before it used zip.
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "a checkpoint from torch.save", kFromWeights},
};

/// ONNX has no magic number, but starts with protobuf field 1, a small version, and then the
/// producer's name or another of the model's fields.
bool looks_like_onnx(std::string_view contents) {
  return contents.size() > 3 && contents[0] == '\x08' && contents[1] > 0 && contents[1] < 32 &&
         "\x12\x1a\x22\x28\x32\x3a\x42"sv.find(contents[2]) != std::string_view::npos;
}

}  // namespace

void reject_file(std::string_view contents) {
  if (contents.empty()) reject("an empty file", "save the model again");
  if (contents.starts_with("version https://git-lfs")) {
    fail("expected a .pt2 archive, found a Git LFS pointer to one; fetch it with `git lfs pull`");
  }
  for (const FileSignature& signature : kSignatures) {
    if (contents.substr(std::min(signature.offset, contents.size())).starts_with(signature.bytes)) {
      reject(signature.found, signature.remedy);
    }
  }
  if (looks_like_onnx(contents)) reject("an ONNX model", kFromOriginal);
  reject("a file that is not a zip archive", "export a PyTorch model");
}

void reject_archive(const ZipArchive& zip) {
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(zip.members(), [&](const ZipMember& member) {
      return member.name.find(part) != std::string::npos;
    });
  };
  if (has("data/aotinductor/")) {
    reject("an AOTInductor package, which holds machine code and no graph",
           "save the exported program itself");
  }
  if (has("/constants.pkl")) reject("a TorchScript module", kFromOriginal);
  if (has("/data.pkl")) reject("a checkpoint from torch.save, such as a state dict", kFromWeights);
  if (has("/archive_format") || has("/data/weights/")) {
    reject("one with no program in it, as a failed save leaves", "save the model again");
  }
  if (has(".pt2")) fail("expected a .pt2 archive, found a zip archive that holds one; unzip it");
  if (has(".npy")) reject("NumPy arrays (.npz)", "export a PyTorch model");
  reject("a zip archive with no program in it", "export a PyTorch model");
}

}  // namespace rushlight::pt2
