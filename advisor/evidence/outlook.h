// A model is written once, and replayed under three sets of its constants.
#pragma once

#include <functional>
#include <string>

#include "advisor/rule.h"

namespace stepscope {

enum class Outlook : std::uint8_t { Expected, Optimistic, Pessimistic };

/// A constant that was not measured.
struct Estimate {
  double expected = 0;
  double optimistic = 0;
  double pessimistic = 0;

  [[nodiscard]] constexpr double operator[](Outlook outlook) const {
    if (outlook == Outlook::Expected) return expected;
    return outlook == Outlook::Optimistic ? optimistic : pessimistic;
  }
};

Gain gain_by_outlook(Method method, std::string assumption,
                     const std::function<void(Scenario&, Outlook)>& edit);

}  // namespace stepscope
