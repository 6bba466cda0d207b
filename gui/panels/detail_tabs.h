#pragma once

class QWidget;

namespace stepscope::gui {

class Session;

/// The selection, the totals of a dragged range, and the active run's tables.
QWidget* make_detail_tabs(Session& session);

}  // namespace stepscope::gui
