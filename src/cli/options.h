// How commands are declared, and the options that several share. CLI11 is slow to compile, so only
// main.cpp, options.cpp and the commands' flags include this.
#pragma once

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "cli/commands.h"

namespace rushlight::cli {

/// Prints the examples as they are written: CLI11 from 2.5 on would reflow a footer.
class HelpFormatter final : public CLI::Formatter {
 public:
  explicit HelpFormatter(std::string_view examples) : examples_(examples) { column_width(28); }

  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    std::string help = Formatter::make_help(app, std::move(name), mode);
    help.erase(help.find_last_not_of('\n') + 1);
    return fmt::format("{}\n\nExamples:{}\n", help, examples_);
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string& value = option->get_option_text();
    return value.empty() ? value : " " + value;
  }

 private:
  std::string_view examples_;
};

/// Adds a subcommand that passes the request which its options fill in to `action`.
template <class Request>
std::pair<CLI::App&, Request&> add_command(CLI::App& app, void (*action)(const Request&),
                                           const char* name, const char* summary,
                                           std::string_view examples) {
  const auto request = std::make_shared<Request>();
  CLI::App& command = *app.add_subcommand(name, summary);
  command.formatter(std::make_shared<HelpFormatter>(examples));
  command.callback([action, request] { action(*request); });
  return {command, *request};
}

CLI::Option* add_value(CLI::App& command, const char* flag, const char* value_name, auto& target,
                       const char* help) {
  return command.add_option(flag, target, help)->option_text(value_name);
}

std::vector<CLI::Option*> add_compile_options(CLI::App& command, CompileFlags& flags);
void add_machine_options(CLI::App& command, ModelRequest& request);
/// Adds the compile and machine options, and those that name the file, the method and its inputs.
void add_call_options(CLI::App& command, CallRequest& request);

// Each adds the command of one task.
void add_generate(CLI::App& app);
void add_transcribe(CLI::App& app);
void add_embed(CLI::App& app);
void add_classify(CLI::App& app);
void add_serve(CLI::App& app);

}  // namespace rushlight::cli
