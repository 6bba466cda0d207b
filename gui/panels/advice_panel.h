#pragma once

class QWidget;

namespace stepscope::gui {

class Session;

/// The active run's ranked findings, then what is masked or unchecked, and the warnings.
QWidget* make_advice_panel(Session& session);

}  // namespace stepscope::gui
