#include "gui/style/plain_text.h"

#include <QLabel>

#include "gui/data/description.h"

namespace stepscope::gui {

QString plain(std::string_view utf8) {
  QString text = QString::fromUtf8(utf8.data(), std::ssize(utf8));
  for (QChar& letter : text) {
    const char16_t code = letter.unicode();
    const bool turns = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (turns || (letter.category() == QChar::Other_Control && code != '\n'))
      letter = QChar::ReplacementCharacter;
  }
  return text;
}

QLabel* plain_label(const QString& text, const char* role) {
  auto* label = new QLabel;
  label->setTextFormat(Qt::PlainText);
  label->setText(text);
  label->setWordWrap(true);
  // A long name with no spaces must not widen the window.
  label->setMinimumWidth(1);
  label->setProperty("role", role);
  return label;
}

QString tooltip_markup(const Description& description) {
  const auto escaped = [](const std::string& text) { return plain(text).toHtmlEscaped(); };
  QString markup = "<qt><b>" + escaped(description.title) + "</b><table>";
  for (const Description::Field& field : description.fields) {
    markup += "<tr><td style='white-space:pre'>" + escaped(field.name) +
              "  </td><td align=right style='white-space:pre'>" + escaped(field.value) +
              "</td></tr>";
  }
  return markup + "</table></qt>";
}

}  // namespace stepscope::gui
