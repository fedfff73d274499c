// Replays each input on which a fuzzer once found a fault. The sanitizers are the judges.
#include <filesystem>
#include <fstream>
#include <sstream>

#include <gtest/gtest.h>

#include "fuzz/targets.h"

namespace rushlight::fuzz {
namespace {

TEST(Findings, StayFixed) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(RUSHLIGHT_TEST_DATA "/findings")) {
    const std::string name = entry.path().filename().string();
    std::stringstream contents;
    contents << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    for (const Target& target : targets()) {
      if (!name.starts_with(std::string(target.name) + "-")) continue;
      std::fprintf(stderr, "%s\n", name.c_str());
      target.run(contents.str());
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace rushlight::fuzz
