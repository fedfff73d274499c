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
  /// Throws unless the file was exported for one of `tasks`.
  TaskFile(Result<Model> model, std::initializer_list<std::string_view> tasks);
  TaskFile(Result<Model> model, std::string_view task) : TaskFile(std::move(model), {task}) {}

  std::string_view task() const { return settings()["task"].string(); }
  JsonValue settings() const { return settings_.root(); }
  /// A setting that must be an integer from 1 to INT32_MAX.
  int64_t count(std::string_view name) const;
  std::string_view tokenizer_json() const;
  const Program& program() const { return model_.program(); }
  Model& model() { return model_; }
  Session& session() { return model_.session(); }

  /// The results last until the next call.
  void run(std::string_view method, std::span<const TensorView> inputs);
  void run(std::string_view method, std::initializer_list<TensorView> inputs) {
    run(method, std::span(inputs));
  }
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

/// What a file was exported for, such as "text generation". Empty for a plain program.
std::string task_of(const Program& program);

std::vector<Token> tokens_in(JsonValue list);

}  // namespace rushlight::tasks
