// The JSON report. docs/json-report.md describes it; its keys are a contract.
#pragma once

#include <string>

#include "report/report.h"

namespace stepscope {

constexpr int kReportSchemaVersion = 1;

std::string render_json(const Report& report);

}  // namespace stepscope
