// Loads runs off the UI thread.
#pragma once

#include <QString>
#include <QStringList>
#include <memory>
#include <vector>

#include "gui/data/run.h"

namespace stepscope::gui {

std::vector<std::filesystem::path> to_paths(const QStringList& paths);

class Loader {
 public:
  struct Result {
    std::unique_ptr<Run> run;  ///< null if loading failed
    std::string error;
  };

  explicit Loader(Config config);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  /// Waits for the threads, which it cancels.
  ~Loader();

  /// Cancels any load under way.
  void start(const QStringList& paths);
  /// Returns at once. The thread winds down unseen, and its result is dropped.
  void cancel();

  /// From 0 to 1 while bytes are being read; empty before and after that.
  [[nodiscard]] std::optional<double> share_read() const;
  /// Empty until the load has ended; it is given once.
  std::optional<Result> take_result();

 private:
  struct Job;

  Config config_;
  std::unique_ptr<Job> job_;
  std::vector<std::unique_ptr<Job>> cancelled_;
};

}  // namespace stepscope::gui
