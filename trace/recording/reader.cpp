#include "trace/recording/reader.h"

#include <fstream>

namespace stepscope::recording {
namespace {

bool walk_chunk(const ChunkHeader& chunk, std::string_view rest,
                const std::function<void(const RawRecord&)>& visit) {
  while (rest.size() >= 2) {
    const auto type = static_cast<std::uint8_t>(rest[0]);
    std::uint32_t length = static_cast<std::uint8_t>(rest[1]);
    rest.remove_prefix(2);
    if (length == kLongLength) {
      if (rest.size() < sizeof(length)) return false;
      std::memcpy(&length, rest.data(), sizeof(length));
      rest.remove_prefix(sizeof(length));
    }
    if (type == 0 || length > rest.size()) return false;
    visit({type, rest.substr(0, length), chunk.tid, chunk.base_ns});
    rest.remove_prefix(length);
  }
  return rest.empty();
}

}  // namespace

std::optional<FileHeader> parse_header(std::string_view bytes) {
  FileHeader header;
  if (bytes.size() < sizeof(header)) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof(header));
  return header.magic == kFileMagic ? std::optional(header) : std::nullopt;
}

std::optional<FileHeader> read_header(const std::filesystem::path& file) {
  std::array<char, sizeof(FileHeader)> bytes{};
  std::ifstream stream(file, std::ios::binary);
  if (!stream.read(bytes.data(), bytes.size())) return std::nullopt;
  return parse_header({bytes.data(), bytes.size()});
}

std::string host_of(const FileHeader& header) {
  return {header.host.begin(), std::ranges::find(header.host, '\0')};
}

bool for_each_record(std::string_view bytes, const std::function<void(const RawRecord&)>& visit) {
  const std::optional<FileHeader> header = parse_header(bytes);
  if (!header) return false;
  std::size_t offset = std::max<std::size_t>(header->first_chunk, sizeof(FileHeader));
  bool intact = offset <= bytes.size();
  while (offset + sizeof(ChunkHeader) <= bytes.size()) {
    ChunkHeader chunk;
    std::memcpy(&chunk, bytes.data() + offset, sizeof(chunk));
    if (chunk.magic != kChunkMagic || chunk.used < sizeof(chunk) || chunk.used > chunk.capacity) {
      // Zeros are space that was reserved and never used. Otherwise look for the next chunk.
      intact = intact && chunk.magic == 0;
      offset += kChunkAlignment - offset % kChunkAlignment;
      continue;
    }
    const std::string_view used = bytes.substr(offset, chunk.used);
    const bool whole = walk_chunk(chunk, used.substr(sizeof(chunk)), visit);
    intact = intact && whole && used.size() == chunk.used;
    offset += chunk.capacity;
  }
  return intact;
}

}  // namespace stepscope::recording
