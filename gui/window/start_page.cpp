#include "gui/window/start_page.h"

#include <QAction>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>
#include <QVBoxLayout>

#include "gui/style/plain_text.h"

namespace stepscope::gui {

StartPage::StartPage(const QList<QAction*>& openers, QAction* cancel)
    : heading_(plain_label({}, "strong")), note_(plain_label({}, "faint")), bar_(new QProgressBar) {
  auto* buttons = new QHBoxLayout;
  const auto add_button = [&](QAction* action) {
    auto* button = new QPushButton(action->text());
    button->setObjectName(action->objectName());
    connect(button, &QPushButton::clicked, action, &QAction::trigger);
    buttons->addWidget(button);
    return button;
  };
  buttons->addStretch();
  for (QAction* action : openers) open_buttons_.push_back(add_button(action));
  cancel_button_ = add_button(cancel);
  buttons->addStretch();
  bar_->setTextVisible(false);
  heading_->setAlignment(Qt::AlignCenter);
  note_->setAlignment(Qt::AlignCenter);

  auto* column = new QVBoxLayout;
  column->setSpacing(12);
  column->addStretch(2);
  for (QWidget* part : std::initializer_list<QWidget*>{heading_, note_, bar_})
    column->addWidget(part);
  column->addLayout(buttons);
  column->addStretch(3);
  auto* layout = new QHBoxLayout(this);
  layout->addStretch(1);
  layout->addLayout(column, 1);
  layout->addStretch(1);
  show_welcome();
}

void StartPage::show_parts(bool loading) {
  bar_->setVisible(loading);
  cancel_button_->setVisible(loading);
  for (QPushButton* button : open_buttons_) button->setVisible(!loading);
}

void StartPage::show_welcome() {
  heading_->setText("Open a run, or drop one here");
  note_->setText(
      "A stepscope recording, PyTorch profiler traces, an Nsight Systems SQLite export, "
      "or a folder of them.");
  show_parts(false);
}

void StartPage::show_loading(const QString& name, std::optional<double> share_read) {
  constexpr int kBarSteps = 1000;
  heading_->setText("Opening " + name);
  note_->setText(share_read ? QString("Read %1%").arg(qRound(100 * *share_read)) : "Analyzing");
  bar_->setMaximum(share_read ? kBarSteps : 0);
  bar_->setValue(qRound(kBarSteps * share_read.value_or(0)));
  show_parts(true);
}

}  // namespace stepscope::gui
