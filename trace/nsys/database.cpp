#include "trace/nsys/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <fstream>
#include <set>

#include "trace/bytes/text_file.h"
#include "trace/error.h"

namespace stepscope {
namespace {

bool is_plain_database(const std::filesystem::path& path) {
  std::string magic(kSqliteMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic == kSqliteMagic;
}

std::string unpack_whole(const std::filesystem::path& path) {
  constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
  TextFile file(path);
  std::string contents;
  while (contents.size() % kBlockBytes == 0) {
    const std::string block = file.read_text(kBlockBytes);
    if (block.empty()) break;
    contents += block;
  }
  return contents;
}

}  // namespace

std::optional<std::int64_t> SqliteFile::Row::integer(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_int64(statement_, column);
}

std::string_view SqliteFile::Row::text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return {text, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

SqliteFile::SqliteFile(const std::filesystem::path& path, const LoadProgress* progress)
    : name_(path.string()), progress_(progress), connection_(nullptr, sqlite3_close) {
  const bool plain = is_plain_database(path);
  sqlite3* connection = nullptr;
  // An absolute path, so that SQLite takes no name for a URI.
  int result =
      sqlite3_open_v2(plain ? std::filesystem::absolute(path).c_str() : ":memory:", &connection,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  if (result == SQLITE_OK && !plain) {
    unpacked_ = unpack_whole(path);
    result = sqlite3_deserialize(
        connection, "main", reinterpret_cast<unsigned char*>(unpacked_.data()),
        std::ssize(unpacked_), std::ssize(unpacked_), SQLITE_DESERIALIZE_READONLY);
  }
  if (result != SQLITE_OK) fail();
  // A view could run for ever.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

void SqliteFile::fail() const {
  throw UserError(fmt::format("Cannot read {}: {}", name_, sqlite3_errmsg(connection_.get())),
                  "Copy it again, or export it again with `nsys export --type sqlite`");
}

void SqliteFile::query(const std::string& sql, const std::function<void(const Row&)>& visit) const {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    fail();
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  for (int result = 0; (result = sqlite3_step(statement)) != SQLITE_DONE;) {
    if (result != SQLITE_ROW) fail();
    if (progress_ != nullptr && progress_->cancel) throw Cancelled();
    visit(Row(statement));
  }
}

bool SqliteFile::has_table(std::string_view table) const {
  bool found = false;
  query(fmt::format("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = '{}'", table),
        [&found](const Row&) { found = true; });
  return found;
}

void SqliteFile::for_each_row(std::string_view table,
                              std::initializer_list<std::string_view> columns,
                              const std::function<void(const Row&)>& visit) const {
  if (!has_table(table)) return;
  std::set<std::string, std::less<>> present;
  query(fmt::format("PRAGMA table_info({})", table),
        [&present](const Row& row) { present.emplace(row.text(1)); });
  std::string list;
  for (const std::string_view column : columns) {
    list += list.empty() ? "" : ", ";
    list += present.contains(column) ? fmt::format("[{}]", column) : "NULL";
  }
  query(fmt::format("SELECT {} FROM {}", list, table), visit);
}

}  // namespace stepscope
