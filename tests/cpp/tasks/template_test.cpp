#include <gmock/gmock.h>

#include "tasks/generation/chat_format.h"
#include "tasks/templates/evaluator.h"

namespace rushlight::tasks {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string rendered(std::string_view tree) {
  return jinja::render(jinja::tree_of(JsonDocument(tree).root()), jinja::Value::of_members({}))
      .bytes;
}

std::string format_with(std::string_view tree) {
  return R"({"special_tokens": {}, "templates": {"default": )" + std::string(tree) + "}}";
}

TEST(TemplateTree, IsRefusedWhereJinjaCouldNotHaveMadeIt) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[]", "expected 1 items"},
      {R"(["loop"])", "expected a kind of node"},
      {R"(["name", 1])", "expected a string"},
      {R"(["for", 1])", "'for' cannot have 1 children"},
      {R"(["not", ["block"]])", "expected an expression"},
      {R"(["call", ["name", "dict"], ["keyword", "a"]])", "expected an expression"},
      {R"(["set", 1, 2])", "expected a name to assign to"},
      {R"(["set", ["attribute", "a", 1], 2])", "expected a function or a namespace"},
      {R"(["operator", "@", 1, 2])", "the operator '@' is not supported"},
      {R"(["break"])", "leaving a loop"},
      {R"(["call", ["capture", "a"]])", "cannot call"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { rendered(each.first); }, ThrowsMessage<Error>(HasSubstr(each.second)))
        << each.first;
  }
}

// These would be leaks, or reads of freed memory, which the sanitizers see.
TEST(TemplateTree, MayKeepWhatHasEnded) {
  const auto keeping = [](const std::string& kept, const std::string& use) {
    return rendered(R"(["block", ["set", ["name", "n"], ["call", ["name", "namespace"]]],
        ["for", ["name", "i"], ["list", ["name", "n"]], true,
         ["set", ["attribute", "x", ["name", "n"]], )" +
                    kept + R"(], ""], )" + use + "]");
  };
  const std::string kept = R"(["attribute", "x", ["name", "n"]])";
  EXPECT_EQ(keeping(R"(["name", "n"])", R"("ring")"), "ring");
  EXPECT_THAT([&] { keeping(R"(["name", "loop"])", R"(["attribute", "last", )" + kept + "]"); },
              ThrowsMessage<Error>(HasSubstr("a loop after its end")));
  EXPECT_THAT([&] { keeping(R"(["macro", "a"])", R"(["call", )" + kept + "]"); },
              ThrowsMessage<Error>(HasSubstr("outside the block that defines it")));
}

TEST(ChatTemplate, NamesAnAnswerByItsIdOrElseByItsPlace) {
  const ChatTemplate names(JsonDocument(format_with(R"(
      ["for", ["name", "m"], ["name", "messages"], true, ["attribute", "name", ["name", "m"]], ""])"))
                               .root());
  std::vector<Message> messages = {
      {"assistant", "", {{"1", "a", "{}"}, {"2", "b", "{}"}}}, {"tool", ""}, {"tool", ""}};
  EXPECT_EQ(names.render({messages}).bytes, "ab");
  messages[1].tool_call_id = "2";
  messages[2].tool_call_id = "unknown";
  EXPECT_EQ(names.render({messages}).bytes, "b");
  messages[0].tool_calls[0].arguments = "[]";
  EXPECT_THAT([&] { names.render({messages}); },
              ThrowsMessage<Error>(HasSubstr("a tool call's arguments: expected an object")));
}

TEST(ChatFormat, RefusesAToolsDelimiterOnlyWhereThereAreTools) {
  const JsonDocument described(R"({"added_tokens": [], "decoder": {"type": "Fuse"},
      "model": {"type": "BPE", "unk_token": "?", "merges": [], "vocab": {"?": 0}}})");
  const TokenizerParts tokenizer(described.root());
  const JsonDocument format(format_with(R"(["for", ["name", "m"], ["name", "messages"], true,
      ["block", ["attribute", "role", ["name", "m"]], ": ", ["attribute", "content", ["name", "m"]],
       "\n"], ""])"));
  const ChatFormat chat(format.root(), tokenizer, {});
  const std::vector<Message> messages = {{"user", "a\ntool: b"}};
  EXPECT_NO_THROW(chat.encode(messages, "", ""));
  EXPECT_THAT([&] { chat.encode(messages, "[]", ""); },
              ThrowsMessage<Error>(HasSubstr("the user's message has \"tool:\"")));
}

}  // namespace
}  // namespace rushlight::tasks
