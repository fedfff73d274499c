#include "fuzz/targets.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "compiler/import/pt2/formula.h"
#include "compiler/import/pt2/pickle.h"
#include "compiler/parse.h"
#include "compiler/text/text.h"
#include "frontend/npy.h"
#include "frontend/npz.h"
#include "pt2/support.h"
#include "rushlight/compiler.h"
#include "rushlight/tokenizer.h"
#include "support/tensors.h"

namespace rushlight::fuzz {
namespace {

void used_or_refused(const auto& work) {
  try {
    work();
  } catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with("internal error")) return;
    std::fprintf(stderr, "%s\n", error.what());
    std::abort();
  }
}

// Checksums would stop almost any change to a real archive. So bytes that do not start as one are
// its members, each a name, a line break and the contents, with kBetweenMembers between them.
SharedBytes archive_of(std::string_view bytes) {
  constexpr std::string_view kBetweenMembers = "\xFF<member>\xFF";
  if (bytes.starts_with("PK")) return pt2::bytes_of(bytes);
  pt2::Members members;
  for (size_t start = 0, end = 0; start < bytes.size(); start = end + kBetweenMembers.size()) {
    end = std::min(bytes.find(kBetweenMembers, start), bytes.size());
    const std::string_view member = bytes.substr(start, end - start);
    const size_t split = std::min(member.find('\n'), member.size());
    const auto is_plain = [](char c) { return c > ' ' && c <= '~'; };  // libarchive's writer leaks.
    if (split > 0 && split < member.size() &&
        std::ranges::all_of(member.substr(0, split), is_plain))
      members.emplace_back(member.substr(0, split), member.substr(split + 1));
  }
  return pt2::make_zip(members);
}

// It stops short of writing, which takes as long as the weights that a file claims are large.
void compile_source(SharedBytes contents) {
  const ModelSource source = {"", "absent/model", std::move(contents)};
  const CompiledProgram program = compile({&source, 1});
  if (program.has_sample_inputs("forward")) program.sample_inputs("forward");
}

void read_pt2(std::string_view bytes) {
  used_or_refused([&] {
    if (bytes.starts_with('\x80')) {
      const pt2::Pickle pickle(bytes);
    } else if (bytes.starts_with('=')) {
      pt2::parse_sympy(bytes.substr(1));
    } else {
      compile_source(archive_of(bytes));
    }
  });
}

void read_pte(std::string_view bytes) {
  if (!bytes.empty()) used_or_refused([&] { compile_source(pt2::bytes_of(bytes)); });
}

void read_arrays(std::string_view bytes) {
  const auto read = [](const SharedBytes& npy) {
    const NpyArray array = read_npy(npy);
    const DType dtype = array.tensor.view.dtype;
    const SharedTensor copy = copy_of(array.tensor.view);
    if (dtype != DType::kBool) converted(copy.view, is_float(dtype) ? DType::kF16 : DType::kI32);
  };
  used_or_refused([&] {
    if (bytes.starts_with('\x93')) return read(pt2::bytes_of(bytes));
    const auto take_any = [](const std::vector<NpzMember>&) {};
    for (const NpzMember& member : read_npz(archive_of(bytes), take_any)) read(member.npy);
  });
}

// A null character may part the JSON from a text to encode.
void read_tokenizer(std::string_view bytes) {
  used_or_refused([&] {
    const size_t split = std::min(bytes.find('\0'), bytes.size());
    const Tokenizer tokenizer(bytes.substr(0, split));
    tokenizer.decode(std::vector<Token>{0, 1, 2, 3, 255, 300, -1});
    for (const std::string_view text :
         {std::string_view(" Héllo,  wörld 42!\n"), bytes.substr(split)})
      tokenizer.decode(tokenizer.encode(text));
  });
}

void read_ir(std::string_view bytes) {
  used_or_refused([&] { print(*parse_graph(bytes)); });
}

constexpr Target kTargets[] = {{"rush", [](std::string_view bytes) { run_program(bytes); }},
                               {"pt2", read_pt2, true},
                               {"pte", read_pte},
                               {"arrays", read_arrays},
                               {"tokenizer", read_tokenizer, true},
                               {"ir", read_ir, true}};

}  // namespace

std::span<const Target> targets() { return kTargets; }

}  // namespace rushlight::fuzz
