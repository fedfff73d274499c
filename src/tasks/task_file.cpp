#include "tasks/task_file.h"

#include <algorithm>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

std::string_view settings_text(const Program& program, std::string_view task) {
  const Result<std::string_view> text = program.attachment("task.json");
  if (text.status().code() == ErrorCode::kInvalidArgument) {
    fail("expected a file for {}, found a plain program; make one with rushlight-export", task);
  }
  return value_of(text);
}

}  // namespace

TaskFile::TaskFile(Result<Model> model, std::initializer_list<std::string_view> tasks)
    : model_(value_of(std::move(model))),
      settings_(settings_text(model_.program(), *tasks.begin())) {
  if (std::ranges::count(tasks, task()) == 0)
    fail("expected a file for {}, found one for {}", *tasks.begin(), task());
}

int64_t TaskFile::count(std::string_view name) const {
  const JsonValue setting = settings()[name];
  if (setting.integer() < 1 || setting.integer() > INT32_MAX) setting.reject("expected a count");
  return setting.integer();
}

std::string_view TaskFile::tokenizer_json() const {
  return value_of(program().attachment("tokenizer.json"));
}

void TaskFile::run(std::string_view method, std::span<const TensorView> inputs) {
  require_ok(model_.run(method, inputs));
}

const TensorView& TaskFile::result(size_t output, DType dtype) const {
  const std::span<const TensorView> outputs = model_.outputs();
  if (output >= outputs.size() || outputs[output].dtype != dtype ||
      outputs[output].element_count() == 0) {
    fail("the file's methods do not fit its task: expected {} in result {}", name_of(dtype),
         output);
  }
  return outputs[output];
}

std::span<const float> TaskFile::floats(size_t output) const {
  const TensorView& view = result(output, DType::kF32);
  return {view.as<float>(), static_cast<size_t>(view.element_count())};
}

int64_t TaskFile::integer(size_t output) const {
  return *result(output, DType::kI64).as<int64_t>();
}

std::span<const float> TaskFile::step(std::span<const Token> tokens, int64_t position,
                                      std::string_view method) {
  run(method, {TensorView::dense(tokens.data(), DType::kI64, {1, std::ssize(tokens)}),
               TensorView::dense(&position, DType::kI64, {})});
  return floats(0);
}

std::string task_of(const Program& program) {
  const Result<std::string_view> text = program.attachment("task.json");
  if (text.status().code() == ErrorCode::kInvalidArgument) return {};
  return std::string(JsonDocument(value_of(text)).root()["task"].string());
}

std::vector<Token> tokens_in(JsonValue list) {
  std::vector<Token> tokens;
  for (const JsonValue token : list) tokens.push_back(token.integer());
  return tokens;
}

}  // namespace rushlight::tasks
