#pragma once

#include <stdexcept>
#include <string>

namespace stepscope {

/// Something that the user can mend: bad usage or unreadable input. Commands print `what()` and
/// exit with code 2. The text may quote a trace, so it is escaped where it is shown.
class UserError : public std::runtime_error {
 public:
  /// Both parts are whole sentences without their full stops.
  UserError(const std::string& cause, const std::string& remedy)
      : std::runtime_error(cause + ". " + remedy + ".") {}
};

}  // namespace stepscope
