#include "gui/window/preferences.h"

#include <QFileInfo>
#include <QSettings>

namespace stepscope::gui {
namespace {

QSettings open_settings() {
  return QSettings(QSettings::IniFormat, QSettings::UserScope, "stepscope", "viewer");
}

}  // namespace

Preferences Preferences::load() {
  QSettings settings = open_settings();
  Preferences loaded{settings.value("geometry").toByteArray(),
                     settings.value("layout").toByteArray()};
  if (settings.contains("dark")) loaded.dark = settings.value("dark").toBool();
  const int count = settings.beginReadArray("recent");
  for (int i = 0; i < count; ++i) {
    settings.setArrayIndex(i);
    const QStringList paths = settings.value("paths").toStringList();
    if (!paths.isEmpty()) loaded.recent.push_back(paths);
  }
  settings.endArray();
  return loaded;
}

void Preferences::save() const {
  QSettings settings = open_settings();
  settings.setValue("geometry", geometry);
  settings.setValue("layout", layout);
  if (dark) settings.setValue("dark", *dark);
  settings.remove("recent");
  settings.beginWriteArray("recent");
  for (int i = 0; i < recent.size(); ++i) {
    settings.setArrayIndex(i);
    settings.setValue("paths", recent[i]);
  }
  settings.endArray();
}

void Preferences::add_recent(const QStringList& paths) {
  constexpr qsizetype kMostRecent = 10;
  QStringList absolute;
  for (const QString& path : paths) absolute.push_back(QFileInfo(path).absoluteFilePath());
  recent.removeAll(absolute);
  recent.prepend(absolute);
  recent.resize(std::min(recent.size(), kMostRecent));
}

}  // namespace stepscope::gui
