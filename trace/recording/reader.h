// Walks the records of one file in memory. It accepts any bytes.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "trace/recording/encoding.h"

namespace stepscope::recording {

struct RawRecord {
  std::uint8_t type = 0;
  std::string_view body;
  std::int32_t tid = 0;  ///< of its chunk
  Nanos base_ns = 0;

  template <class Record>
  [[nodiscard]] Record as() const {
    Record record;
    FieldDecoder decoder(body, base_ns);
    record.fields(decoder);
    return record;
  }
};

/// Empty if the bytes do not start with a whole header.
std::optional<FileHeader> parse_header(std::string_view bytes);
/// Empty also if the file cannot be read.
std::optional<FileHeader> read_header(const std::filesystem::path& file);
std::string host_of(const FileHeader& header);

/// Visits each whole record. Returns false if parts of the file are cut off or damaged.
bool for_each_record(std::string_view bytes, const std::function<void(const RawRecord&)>& visit);

}  // namespace stepscope::recording
