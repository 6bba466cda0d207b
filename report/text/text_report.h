#pragma once

#include <string>

#include "report/report.h"

namespace stepscope {

struct TextStyle {
  bool colour = false;
  bool details = false;  ///< the tables, all evidence, and why each rule was not checked
};

std::string render_text(const Report& report, TextStyle style = {});

}  // namespace stepscope
