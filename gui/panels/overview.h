#pragma once

class QWidget;

namespace stepscope::gui {

class Session;

/// The typical step by cause, which is also the key to the colours; the steps stacked by cause;
/// and, for several ranks, the heat map of ranks by steps.
QWidget* make_overview(Session& session);

}  // namespace stepscope::gui
