#include <exception>

#include "cli/commands.h"
#include "cli/console.h"

int main(int argc, char** argv) {
  using namespace stepscope::cli;
  try {
    return run_command_line({record_command(), trigger_command()}, {argv + 1, argv + argc});
  } catch (const std::exception& error) {
    print_message(error.what());
    return kExitBadInput;
  }
}
