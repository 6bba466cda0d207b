#include "gui/window/dialogs.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLabel>
#include <QMessageBox>
#include <QSaveFile>

#include "trace/error.h"

namespace stepscope::gui {

void show_error(QWidget* parent, const QString& heading, const QString& plain_text) {
  auto* box = new QMessageBox(QMessageBox::Warning, heading, {}, QMessageBox::Ok, parent);
  box->setTextFormat(Qt::PlainText);
  box->setText(plain_text);
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->open();
}

void show_key_list(QWidget* parent) {
  static constexpr std::pair<const char*, const char*> kKeys[] = {
      {"W, S, Ctrl+wheel", "Zoom in and out at the pointer"},
      {"A, D, Shift+drag, right-drag", "Pan"},
      {"Wheel", "Scroll the rows"},
      {"Backspace", "Undo a zoom"},
      {"Click", "Select a span, and draw its flows"},
      {"Drag", "Select a range, and total it; on the ruler, for all rows"},
      {"F, double-click", "Fit the selection"},
      {"0", "Fit everything"},
      {", and .", "Go to the previous and the next step"},
      {"[ and ]", "Follow a flow back and forth"},
      {"M", "Mark the selection, or remove its mark"},
      {"/", "Search; then Enter and Shift+Enter go from hit to hit"},
      {"C", "Light the critical path"},
      {"Click a row's title", "Fold or open it; the pin at its right keeps it on top"},
      {"- and +", "Fold and open all ranks"},
      {"Ctrl+L", "Filter the rows"},
      {"Esc", "Clear the selection and the search, then the evidence and the marks"}};
  auto* dialog = new QDialog(parent);
  dialog->setObjectName("key_list");
  dialog->setWindowTitle("Keys");
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  auto* form = new QFormLayout(dialog);
  form->setContentsMargins(18, 16, 18, 16);
  form->setHorizontalSpacing(24);
  for (const auto& [keys, effect] : kKeys) {
    auto* name = new QLabel(keys);
    name->setProperty("role", "strong");
    form->addRow(name, new QLabel(effect));
  }
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
  QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
  form->addRow(buttons);
  dialog->open();
}

void save_png(QWidget& widget, const QString& file) {
  QSaveFile out(file);
  if (out.open(QIODevice::WriteOnly) && widget.grab().save(&out, "PNG") && out.commit()) return;
  throw UserError("Cannot write " + file.toStdString() + ": " + out.errorString().toStdString(),
                  "Name a file in a folder that exists and has room");
}

}  // namespace stepscope::gui
