#include "advisor/evidence/outlook.h"

namespace stepscope {

Gain gain_by_outlook(Method method, std::string assumption,
                     const std::function<void(Scenario&, Outlook)>& edit) {
  const auto under = [&](Outlook outlook) -> Edit {
    return [edit, outlook](Scenario& scenario) { edit(scenario, outlook); };
  };
  return {.expected = under(Outlook::Expected),
          .optimistic = under(Outlook::Optimistic),
          .pessimistic = under(Outlook::Pessimistic),
          .method = method,
          .assumption = std::move(assumption)};
}

}  // namespace stepscope
