#include "compiler/backends/gpu/wgsl/translate.h"

#include <algorithm>

#include <fmt/core.h>

#include "compiler/backends/gpu/wgsl/expressions.h"

namespace rushlight::gpu::wgsl {
namespace {

class Translator {
 public:
  explicit Translator(std::string_view source) : tokens_(source) {}

  std::string run() {
    while (!tokens_.peek().empty()) definition();
    return std::move(text_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ').append(fmt::format(format, std::forward<Args>(args)...)) += '\n';
  }

  ValueType required_type() {
    const std::optional<ValueType> found = reader_.read_type();
    if (!found) tokens_.reject("expected a type");
    return *found;
  }

  Phrase& declare(std::string_view name, const ValueType& type,
                  Symbol::Kind kind = Symbol::Kind::kValue) {
    return reader_.symbols.emplace_back(Symbol{name, kind, {safe_name(name), type}}).phrase;
  }

  void definition() {
    if (tokens_.accept("alias")) {
      const std::string_view name = tokens_.take();
      tokens_.expect("=");
      declare(name, required_type(), Symbol::Kind::kType);
      return tokens_.expect(";");
    }
    const bool is_shared = tokens_.accept("shared");
    const bool is_constant = tokens_.accept("const");
    const ValueType element = required_type();
    const std::string_view name = tokens_.take();
    if (tokens_.accept("(")) return function(name, element);

    const ValueType type = reader_.read_length(element);
    std::optional<Phrase> value;
    if (tokens_.accept("=")) value = converted(reader_.read(), type.element);
    tokens_.expect(";");
    Phrase& global = declare(name, type);
    if (is_shared) {
      line("var<workgroup> {}: {};", global.text, spelled(type));
    } else if (is_constant) {
      if (value) line("const {} = {};", global.text, value->text);
      global = {global.text, type, true, true, value ? value->integer : std::nullopt};
    } else {
      // A variable would not count as uniform, and could then not decide who reaches a barrier.
      if (value) line("fn {}() -> {} {{ return {}; }}", global.text, spelled(type), value->text);
      global.text += "()";
    }
  }

  void function(std::string_view name, const ValueType& result) {
    declare(name, result, Symbol::Kind::kFunction);
    const size_t outside = reader_.symbols.size();
    std::string list;
    while (!tokens_.accept(")")) {
      if (!list.empty()) tokens_.expect(",");
      const ValueType type = required_type();
      reader_.symbols[outside - 1].parameters.push_back(type.element);
      list += fmt::format("{}{}: {}", list.empty() ? "" : ", ", declare(tokens_.take(), type).text,
                          spelled(type));
    }
    if (!tokens_.accept(";")) {
      result_ = result.element;
      line("fn {}({}){}{} {{", safe_name(name), list, result_ == Element::kNone ? "" : " -> ",
           spelled(result));
      body();
      line("}}");
    }
    reader_.symbols.resize(outside);
  }

  // A block or a single statement, without its braces.
  void body() {
    const size_t outside = reader_.symbols.size();
    ++depth_;
    if (tokens_.accept("{")) {
      while (!tokens_.accept("}")) statement();
    } else {
      statement();
    }
    --depth_;
    reader_.symbols.resize(outside);
  }

  void statement() {
    if (tokens_.peek() == "if" || tokens_.peek() == "while") return conditional(tokens_.take());
    const bool is_unrolled = tokens_.accept("unrolled");
    if (tokens_.accept("for")) return loop(is_unrolled);
    if (!tokens_.accept("return")) {
      line("{};", action());
    } else if (result_ == Element::kNone) {
      line("return;");
    } else {
      line("return {};", converted(reader_.read(), result_).text);
    }
    tokens_.expect(";");
  }

  void conditional(std::string_view keyword) {
    tokens_.expect("(");
    line("{} {} {{", keyword, reader_.read().text);
    tokens_.expect(")");
    body();
    if (tokens_.accept("else")) {
      line("}} else {{");
      body();
    }
    line("}}");
  }

  // A declaration, an assignment or a call.
  std::string action() {
    const bool is_precise = tokens_.accept("precise");
    if (const std::optional<ValueType> element = reader_.read_type()) {
      const std::string_view name = tokens_.take();
      const ValueType type = reader_.read_length(*element);
      const std::string value =
          tokens_.accept("=") ? " = " + converted(reader_.read(is_precise), type.element).text : "";
      Phrase& local = declare(name, type);
      local.is_settled = is_precise;
      return fmt::format("var {}: {}{}", local.text, spelled(type), value);
    }
    const Phrase target = reader_.read();
    if (tokens_.peek() == ";") return target.text;
    const std::string_view sign = tokens_.take();
    if (sign == "++" || sign == "--") return target.text + std::string(sign);
    if (!sign.ends_with('=')) tokens_.reject("expected an assignment");
    Phrase value = reader_.read();
    if (sign != "=") value = binary(sign.substr(0, sign.size() - 1), target, value, false);
    return fmt::format("{} = {}", target.text, converted(value, target.type.element).text);
  }

  // Takes the head of a loop that counts up from zero to a number or to the size of the tile, and
  // gives the operands of its `#repeat`. Any other is left as it is.
  std::optional<std::string> repetition() {
    const Tokens start = tokens_;
    const auto accept_all = [&](std::initializer_list<std::string_view> expected) {
      return std::ranges::all_of(expected, [&](auto token) { return tokens_.accept(token); });
    };
    const std::string_view name = tokens_.accept("int") ? tokens_.take() : "";
    if (accept_all({"=", "0", ";", name, "<"})) {
      const Phrase bound = reader_.read();
      std::string count = bound.integer ? std::to_string(*bound.integer) : "";
      if (bound.text == "ROWS" || bound.text == "QUADS") count = bound.text;
      if (bound.text == "(ROWS * QUADS)") count = "ROWS QUADS";
      if (!count.empty() && accept_all({";", name, "++", ")"}))
        return fmt::format("{} {}", declare(name, {Element::kInt}).text, count);
    }
    tokens_ = start;
    return std::nullopt;
  }

  void loop(bool is_unrolled) {
    const size_t outside = reader_.symbols.size();
    tokens_.expect("(");
    if (const std::optional<std::string> operands = is_unrolled ? repetition() : std::nullopt) {
      text_ += fmt::format("#repeat {}\n", *operands);
      body();
      text_ += "#end\n";
    } else {
      const std::string first = action();
      tokens_.expect(";");
      const std::string condition = reader_.read().text;
      tokens_.expect(";");
      line("for ({}; {}; {}) {{", first, condition, action());
      tokens_.expect(")");
      body();
      line("}}");
    }
    reader_.symbols.resize(outside);
  }

  Tokens tokens_;
  ExpressionReader reader_{tokens_};
  std::string text_;
  size_t depth_ = 0;
  Element result_ = Element::kNone;
};

}  // namespace

std::string translate(std::string_view source) { return Translator(source).run(); }

}  // namespace rushlight::gpu::wgsl
