#pragma once

#include <QString>

class QWidget;

namespace stepscope::gui {

/// These two return at once.
void show_error(QWidget* parent, const QString& heading, const QString& plain_text);
void show_key_list(QWidget* parent);

/// Replaces the file in one step. Throws `UserError`.
void save_png(QWidget& widget, const QString& file);

}  // namespace stepscope::gui
