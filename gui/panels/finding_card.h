#pragma once

#include <QFrame>

#include "gui/state/session.h"

class QCheckBox;

namespace stepscope::gui {

/// One finding of the active run: its gain and a tick box, and while it is chosen, its evidence
/// and its fix.
class FindingCard : public QFrame {
 public:
  FindingCard(Session& session, std::size_t index);

 protected:
  void mousePressEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  QWidget* make_details(const Run& run);
  void show_state();

  Session& session_;
  std::size_t index_;
  QCheckBox* tick_ = nullptr;
  QWidget* details_ = nullptr;
};

}  // namespace stepscope::gui
