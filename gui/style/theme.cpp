#include "gui/style/theme.h"

#include <QApplication>
#include <QPalette>
#include <QToolTip>

#include "advisor/palette.h"

namespace stepscope::gui {
namespace {

constexpr QRgb kWhite = 0xffffffff;
constexpr QRgb kBlack = 0xff000000;

Theme light_theme() {
  return {.ground = kWhite,
          .panel = 0xfff5f6f8,
          .band = 0xffebeef2,
          .line = 0xffd5d9e0,
          .grid = 0xffeef0f3,
          .text = 0xff1d232b,
          .faint = 0xff656e7b,
          .accent = 0xff2f64d6,
          .evidence = 0xff8a3ffc,
          .gain = 0xff00795a,
          .loss = 0xffc62f2f};
}

Theme dark_theme() {
  return {.dark = true,
          .ground = 0xff16191e,
          .panel = 0xff1e2229,
          .band = 0xff282d36,
          .line = 0xff373e49,
          .grid = 0xff22262d,
          .text = 0xffe3e7ed,
          .faint = 0xff939dab,
          .accent = 0xff6ea2ff,
          .evidence = 0xffbe95ff,
          .gain = 0xff43d1a5,
          .loss = 0xffff7b72};
}

Theme make_theme(bool dark) {
  Theme made = dark ? dark_theme() : light_theme();
  for (const Cause cause : kCauses) {
    const QRgb colour = kBlack | cause_colour(cause);
    // Mostly darker, since paleness means idle time.
    const std::array<QRgb, kShadesOfCause> shades{colour, mix(colour, kBlack, 22),
                                                  mix(colour, kBlack, 44), mix(colour, kWhite, 22)};
    std::ranges::copy(shades, made.inks.begin() + ink_of(cause));
  }
  // Muted, so that the causes' colours stand out among them.
  constexpr std::array<QRgb, kNeutralInks> kNeutrals{0xff7f93c4, 0xff9a8cc6, 0xff7ba3b5,
                                                     0xff8c97a8, 0xff6f82d0, 0xffa58fb3};
  for (std::size_t i = 0; i < kNeutralInks; ++i)
    made.inks[kFirstNeutralInk + i] = mix(kNeutrals[i], made.ground, dark ? 90 : 72);
  made.inks[kStepInk] = mix(made.ground, made.faint, dark ? 84 : 66);
  made.inks[kMarkedStepInk] = mix(made.inks[kStepInk], made.loss, 70);
  made.inks[kPredictedInk] = mix(made.ground, made.gain, dark ? 100 : 76);
  return made;
}

Theme& theme_in_force() {
  static Theme current = make_theme(false);
  return current;
}

QPalette palette_of(const Theme& colours) {
  QPalette palette(QColor(colours.dark ? colours.band : colours.ground), QColor(colours.panel));
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText,
                          QPalette::ToolTipText, QPalette::HighlightedText}) {
    palette.setColor(role, QColor(colours.text));
    palette.setColor(QPalette::Disabled, role, QColor(mix(colours.faint, colours.panel, 80)));
  }
  palette.setColor(QPalette::Base, QColor(colours.ground));
  palette.setColor(QPalette::AlternateBase, QColor(mix(colours.ground, colours.panel, 180)));
  palette.setColor(QPalette::ToolTipBase, QColor(colours.ground));
  palette.setColor(QPalette::PlaceholderText, QColor(colours.faint));
  palette.setColor(QPalette::Highlight, QColor(mix(colours.ground, colours.accent, 76)));
  palette.setColor(QPalette::Link, QColor(colours.accent));
  return palette;
}

/// Widgets choose their part by the property `role`.
QString style_sheet_of(const Theme& colours) {
  QString sheet = QStringLiteral(R"(
    QMainWindow::separator, QSplitter::handle { background: @line; width: 1px; height: 1px; }
    QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }
    QMenuBar { background: @panel; }
    QToolBar { background: @panel; border: 0; border-bottom: 1px solid @line; padding: 4px 8px;
               spacing: 8px; }
    QLineEdit { background: @ground; border: 1px solid @line; border-radius: 4px; padding: 3px 6px; }
    QLineEdit:focus { border-color: @accent; }
    QPushButton, QToolBar > QToolButton { background: @ground; border: 1px solid @line;
                                          border-radius: 4px; padding: 3px 10px; }
    QToolBar > QToolButton { padding: 2px 6px; }
    QPushButton:hover, QPushButton:focus, QToolBar > QToolButton:hover { border-color: @accent; }
    QPushButton:pressed, QToolBar > QToolButton:checked { background: @chosen; border-color: @accent; }
    QCheckBox::indicator:unchecked { background: @ground; border: 1px solid @faint; border-radius: 2px;
                                     width: 12px; height: 12px; }
    QTabWidget::pane { border: 0; border-top: 1px solid @line; }
    QTabBar::tab { color: @faint; padding: 6px 12px; border-bottom: 2px solid transparent; }
    QTabBar::tab:selected { color: @text; border-bottom-color: @accent; }
    QHeaderView::section { background: @ground; color: @faint; border: 0; padding: 3px 6px;
                           border-bottom: 1px solid @line; }
    QScrollBar { background: @ground; border: 0; }
    QScrollBar:vertical { width: 11px; }
    QScrollBar:horizontal { height: 11px; }
    QScrollBar::handle { background: @line; border-radius: 3px; margin: 2px; min-height: 24px;
                         min-width: 7px; }
    QScrollBar::handle:hover { background: @faint; }
    QScrollBar::handle:disabled { background: @ground; }
    QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
    QScrollBar::add-page, QScrollBar::sub-page { background: none; }
    QScrollArea QScrollBar { background: @panel; }
    QProgressBar { background: @band; border: 0; border-radius: 3px; max-height: 6px; }
    QProgressBar::chunk { background: @accent; border-radius: 3px; }
    [role=card], [role=chosen] { background: @ground; border: 1px solid @line; border-radius: 6px; }
    [role=chosen] { border-color: @evidence; }
    [role=strong] { font-weight: bold; }
    [role=faint] { color: @faint; }
    [role=gain] { color: @gain; font-weight: bold; }
    [role=warning] { color: @loss; }
    [role=example] { border: none; border-left: 3px solid @evidence; padding-left: 4px; }
    [role=example]:hover { color: @accent; }
    [role=code] { background: @band; border-radius: 4px; padding: 6px; font-family: monospace; }
  )");
  const std::pair<const char*, QRgb> names[] = {
      {"@ground", colours.ground},     {"@panel", colours.panel},
      {"@band", colours.band},         {"@line", colours.line},
      {"@text", colours.text},         {"@faint", colours.faint},
      {"@accent", colours.accent},     {"@chosen", mix(colours.ground, colours.accent, 56)},
      {"@evidence", colours.evidence}, {"@gain", colours.gain},
      {"@loss", colours.loss}};
  for (const auto& [name, colour] : names) sheet.replace(name, QColor(colour).name());
  return sheet;
}

}  // namespace

const Theme& theme() { return theme_in_force(); }

void apply_theme(bool dark) {
  theme_in_force() = make_theme(dark);
  // Widgets under a style sheet keep the palette that they had, so it is taken off first.
  qApp->setStyleSheet({});
  QApplication::setStyle("Fusion");
  QApplication::setPalette(palette_of(theme()));
  QToolTip::setPalette(palette_of(theme()));
  qApp->setStyleSheet(style_sheet_of(theme()));
}

QRgb text_colour_on(QRgb ground) {
  const int brightness = (qRed(ground) * 30 + qGreen(ground) * 59 + qBlue(ground) * 11) / 100;
  return brightness > 128 ? 0xff14181d : kWhite;
}

QFont small_font(bool bold) {
  QFont font = QApplication::font();
  font.setPixelSize(11);
  font.setBold(bold);
  return font;
}

}  // namespace stepscope::gui
