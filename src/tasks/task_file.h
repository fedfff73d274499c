// What `rushlight-export` puts in a file, as the tasks read it. docs/format.md describes it.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "rushlight/model.h"
#include "rushlight/tokenizer.h"
#include "support/json_value.h"

namespace rushlight::tasks {

class TaskFile {
 public:
  /// Throws unless the file was exported for `task`.
  TaskFile(Result<Model> model, std::string_view task);

  JsonValue settings() const { return settings_.root(); }
  /// A setting that must be an integer from 1 to INT32_MAX.
  int64_t count(std::string_view name) const;
  std::string_view tokenizer_json() const;
  const Program& program() const { return model_.program(); }
  Session& session() { return model_.session(); }

  /// The results last until the next call.
  void run(std::string_view method, std::initializer_list<TensorView> inputs);
  std::span<const float> floats(size_t output) const;
  int64_t integer(size_t output) const;
  /// Runs a method that reads `tokens` at `position`. Returns the logits for the next token.
  std::span<const float> step(std::span<const Token> tokens, int64_t position,
                              std::string_view method = "step");

 private:
  const TensorView& result(size_t output, DType dtype) const;

  Model model_;
  JsonDocument settings_;
};

std::vector<Token> tokens_in(JsonValue list);

}  // namespace rushlight::tasks
