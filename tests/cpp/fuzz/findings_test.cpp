// Replays each input on which a fuzzer once found a fault, and tries a few more. The sanitizers are
// the judges.
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include <gtest/gtest.h>

#include "format/header.h"
#include "fuzz/targets.h"

namespace rushlight::fuzz {
namespace {

std::string contents_of(const std::filesystem::path& path) {
  std::stringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

TEST(Forgeries, RunOrAreRefused) {
  std::mt19937 random(0);
  for (const std::string name : {"cpu", "int8", "int4", "total", "halve"}) {
    const std::string original = contents_of(RUSHLIGHT_TEST_DATA "/format-1/" + name + ".rush");
    FileHeader header;
    std::memcpy(&header, original.data(), sizeof(header));
    constexpr int kTries = 300;
    int loaded = 0;
    for (int i = 0; i < kTries; ++i) {
      std::string forged = original;
      char& byte = forged[sizeof(header) + random() % header.program_size];
      byte = static_cast<char>(byte ^ 1 << random() % 8);
      loaded += run_program(forged);
    }
    EXPECT_GT(loaded, 0) << "each got no further than the checksum";
    EXPECT_LT(loaded, kTries);
  }
}

TEST(Findings, StayFixed) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(RUSHLIGHT_TEST_DATA "/findings")) {
    const std::string name = entry.path().filename().string();
    for (const Target& target : targets()) {
      if (!name.starts_with(std::string(target.name) + "-")) continue;
      std::fprintf(stderr, "%s\n", name.c_str());
      target.run(contents_of(entry.path()));
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace rushlight::fuzz
