// A command describes its arguments as plain data, so that only arguments.cpp pays for compiling
// the parser.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace stepscope::cli {

constexpr int kExitDone = 0;
constexpr int kExitRegression = 1;
constexpr int kExitBadInput = 2;
constexpr int kExitInconclusive = 3;

struct Option {
  /// "-o,--output" for an option; a bare word such as "PATH" for a positional argument.
  std::string names;
  std::string help;
  /// Holds the default, and receives the value. It must live as long as `Command::run`.
  std::variant<bool*, std::int64_t*, double*, std::string*, std::vector<std::string>*> target;
  std::string value_name;            ///< shown in help, such as "DIR"
  std::vector<std::string> choices;  ///< empty allows any value
  bool required = false;
  bool takes_many = false;  ///< a list option takes every value up to the next option
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  /// If set, receives every argument after "--", untouched.
  std::vector<std::string>* job = nullptr;
  /// Returns the exit code, or throws `UserError`.
  std::function<int()> run;
};

/// Parses the arguments and runs the command that they name. Returns the exit code.
int run_command_line(const std::vector<Command>& commands, std::vector<std::string> arguments);

}  // namespace stepscope::cli
