#pragma once

class QWidget;

namespace stepscope::gui {

class Session;

/// Ranks by steps, darker where a rank lags. It hides for a run of one rank.
QWidget* make_heat_map(Session& session);

}  // namespace stepscope::gui
