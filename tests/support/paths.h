#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace stepscope::testing {

/// A path inside the checkout.
std::filesystem::path source_path(std::string_view relative);

/// A run in the corpus of real traces, which is no part of the project: $STEPSCOPE_CORPUS, or else
/// ../shared/corpus. Empty where it is absent; the test then skips with `kNoCorpus`.
std::optional<std::filesystem::path> corpus_path(std::string_view run);
constexpr std::string_view kNoCorpus = "the corpus of real traces is absent; set STEPSCOPE_CORPUS";

/// A fresh folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Writes a file, and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view content);

 private:
  std::filesystem::path path_;
};

}  // namespace stepscope::testing
