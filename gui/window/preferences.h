// What the viewer remembers between its runs, in the user's configuration folder.
#pragma once

#include <QByteArray>
#include <QList>
#include <QStringList>
#include <optional>

namespace stepscope::gui {

struct Preferences {
  QByteArray geometry;
  QByteArray layout;
  std::optional<bool> dark;   ///< empty until the user chooses
  QList<QStringList> recent;  ///< the paths of each run, latest first

  static Preferences load();
  void save() const;
  void add_recent(const QStringList& paths);
};

}  // namespace stepscope::gui
