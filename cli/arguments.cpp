#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <type_traits>

#include "cli/command.h"
#include "trace/error.h"

namespace stepscope::cli {
namespace {

void declare_option(CLI::App& app, const Option& option) {
  CLI::Option* declared = std::visit(
      [&](auto* target) {
        using Value = std::remove_pointer_t<decltype(target)>;
        if constexpr (std::is_same_v<Value, bool>) {
          return app.add_flag(option.names, *target, option.help);
        } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
          // A repeated option takes one value each time, and leaves the paths after it alone.
          return app.add_option(option.names, *target, option.help)
              ->allow_extra_args(option.takes_many || !option.names.starts_with('-'));
        } else {
          return app.add_option(option.names, *target, option.help)->capture_default_str();
        }
      },
      option.target);
  declared->type_name(option.value_name)->required(option.required);
  if (!option.choices.empty()) declared->check(CLI::IsMember(option.choices));
}

}  // namespace

int run_command_line(const std::vector<Command>& commands, std::vector<std::string> arguments) {
  CLI::App app("Finds where a PyTorch training step's time goes, and what to change.", "stepscope");
  app.set_version_flag("--version", "stepscope " STEPSCOPE_VERSION);
  const Command* chosen = nullptr;
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    if (!command.examples.empty()) subcommand->footer("Examples:\n" + command.examples);
    for (const Option& option : command.options) declare_option(*subcommand, option);
    if (!arguments.empty() && arguments.front() == command.name) chosen = &command;
  }
  if (chosen == nullptr && !arguments.empty() && !arguments.front().starts_with('-')) {
    throw UserError("There is no command '" + arguments.front() + "'",
                    "Run 'stepscope --help' for the list");
  }
  const bool takes_job = chosen != nullptr && chosen->job != nullptr;
  if (const auto dashes = std::ranges::find(arguments, "--");
      takes_job && dashes != arguments.end()) {
    chosen->job->assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  try {
    std::ranges::reverse(arguments);  // the parser takes them from the back
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string help =
        "stepscope " + (chosen != nullptr ? chosen->name + " " : "") + "--help";
    throw UserError(error.what(), takes_job && chosen->job->empty()
                                      ? "Put the job's command after '--'; see '" + help + "'"
                                      : "See '" + help + "'");
  }
  if (chosen != nullptr) return chosen->run();
  std::cerr << app.help();
  return kExitBadInput;
}

}  // namespace stepscope::cli
