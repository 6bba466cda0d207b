// Text from a trace stays text. Qt takes a string for HTML wherever it looks like it, so such text
// reaches widgets only through these.
#pragma once

#include <QString>
#include <string_view>

class QLabel;

namespace stepscope::gui {

struct Description;

/// Control characters other than line feeds, and those that turn the direction of text, become
/// U+FFFD.
QString plain(std::string_view utf8);

/// A wrapping label that never interprets its text. See `style_sheet_of` for the roles.
QLabel* plain_label(const QString& text, const char* role = "");

/// Escaped, for `QToolTip`, which has no plain mode.
QString tooltip_markup(const Description& description);

}  // namespace stepscope::gui
