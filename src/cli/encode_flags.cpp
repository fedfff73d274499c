#include "cli/encode.h"
#include "cli/options.h"

namespace rushlight::cli {

void add_embed(CLI::App& app) {
  auto [command, request] =
      add_command(app, embed_command, "embed", "Print a vector for each line of standard input", R"(
  rushlight-export sentence-transformers/all-MiniLM-L6-v2 -o model.rush
  rushlight embed model.rush < sentences.txt > vectors.jsonl
  ls *.jpg | rushlight embed backbone.rush     # an image model reads a path from each line)");
  command.add_option("FILE", request.path, "What rushlight-export wrote")->required();
  add_machine_options(command, request);
}

void add_classify(CLI::App& app) {
  auto [command, request] = add_command(app, classify_command, "classify",
                                        "Score the labels of images, texts or pairs of texts", R"(
  rushlight classify resnet.rush photo.jpg other.png
  rushlight classify sentiment.rush "What a fine day." --json
  rushlight classify reranker.rush --query "How is bread made?" "Knead the dough." "It rains.")");
  command.add_option("FILE", request.model.path, "What rushlight-export wrote")->required();
  // In a list of any length, CLI11 would take a text such as "[a, b]" for two.
  constexpr int kMaxInputs = 1 << 24;
  command.add_option("INPUT", request.inputs, "JPEG or PNG files, or else texts")
      ->required()
      ->expected(kMaxInputs)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->allow_extra_args(false);
  add_value(command, "--query", "TEXT", request.query,
            "Pair each text with this one, which comes first");
  add_value(command, "--top", "N", request.top,
            "How many labels to print. Default: 5, or all in JSON")
      ->check(CLI::PositiveNumber);
  command.add_flag("--json", request.json, "Print a JSON array on a line for each input");
  add_machine_options(command, request.model);
}

}  // namespace rushlight::cli
