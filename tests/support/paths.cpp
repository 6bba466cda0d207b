#include "tests/support/paths.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <string>
#include <system_error>

namespace stepscope::testing {

std::filesystem::path source_path(std::string_view relative) {
  return std::filesystem::path(STEPSCOPE_SOURCE_DIR) / relative;
}

std::optional<std::filesystem::path> corpus_path(std::string_view run) {
  const char* chosen = std::getenv("STEPSCOPE_CORPUS");
  const std::filesystem::path corpus = chosen != nullptr ? chosen : source_path("../shared/corpus");
  if (!std::filesystem::exists(corpus)) return std::nullopt;
  return corpus / run;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "stepscope-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path ScratchFolder::write(std::string_view name, std::string_view content) {
  std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace stepscope::testing
