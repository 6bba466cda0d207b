// Integers are LEB128, signed ones zigzagged first, and doubles are their bits. Text, lists, maps
// and structs start with their count, an optional with 0 or 1, and a variant with its index.
#include <algorithm>
#include <bit>
#include <utility>

#include "analyzer/digest/consistency.h"
#include "analyzer/digest/layout.h"
#include "trace/error.h"

namespace stepscope {
namespace {

using digest_layout::members;

template <class T>
concept DigestStruct = requires(T& value) {
  members(value);
};

class DigestEncoder {
 public:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      put_unsigned(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (std::is_signed_v<T>) {
      const std::int64_t wide = value;
      put_unsigned(static_cast<std::uint64_t>(wide) << 1U ^ static_cast<std::uint64_t>(wide >> 63));
    } else if constexpr (std::is_scalar_v<T>) {
      put_unsigned(static_cast<std::uint64_t>(value));
    } else if constexpr (DigestStruct<T>) {
      std::apply(
          [this](const auto&... member) {
            put_unsigned(sizeof...(member));
            (put(member), ...);
          },
          members(value));
    } else {
      put_unsigned(value.size());
      for (const auto& item : value) put(item);
    }
  }
  void put(const std::string& text) {
    put_unsigned(text.size());
    bytes += text;
  }
  void put(std::monostate /*none*/) {}
  void put(const SettingValue& value) {
    put_unsigned(value.index());
    std::visit([this](const auto& held) { put(held); }, value);
  }
  template <class T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }
  template <class Value>
  void put(const std::pair<const std::string, Value>& entry) {
    put(entry.first);
    put(entry.second);
  }

  std::string bytes;

 private:
  void put_unsigned(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes.push_back(static_cast<char>(value | 0x80U));
    bytes.push_back(static_cast<char>(value));
  }
};

class DigestDecoder {
 public:
  DigestDecoder(std::string_view bytes, const std::string& origin)
      : rest_(bytes), origin_(origin) {}

  void require(bool condition) const {
    if (!condition) fail();
  }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, double>) {
      value = std::bit_cast<double>(get_unsigned());
    } else if constexpr (std::is_same_v<T, bool>) {
      value = get_unsigned() != 0;
    } else if constexpr (std::is_enum_v<T>) {
      const std::uint64_t number = get_unsigned();
      require(number <= static_cast<std::uint64_t>(std::get<T>(digest_layout::kLastValues)));
      value = static_cast<T>(number);
    } else if constexpr (std::is_signed_v<T>) {
      const std::uint64_t zigzag = get_unsigned();
      value = static_cast<T>(zigzag >> 1U ^ (0 - (zigzag & 1U)));
    } else if constexpr (std::is_unsigned_v<T>) {
      value = static_cast<T>(get_unsigned());
    } else {
      std::uint64_t left = get_unsigned();
      std::apply([&](auto&... member) { ((left > 0 ? (--left, get(member)) : void()), ...); },
                 members(value));
      require(left == 0);
    }
  }
  void get(std::string& text) {
    const std::size_t size = get_count();
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }
  void get(SettingValue& value) {
    switch (get_unsigned()) {
      case 0:
        return;
      case 1:
        return get(value.emplace<1>());
      case 2:
        return get(value.emplace<2>());
      case 3:
        return get(value.emplace<3>());
      case 4:
        return get(value.emplace<4>());
      default:
        fail();
    }
  }
  template <class T>
  void get(std::optional<T>& maybe) {
    if (get_unsigned() != 0) get(maybe.emplace());
  }
  template <class T>
  void get(std::vector<T>& items) {
    const std::size_t count = get_count();
    // No item is much smaller on disk than in memory, so a false count cannot claim all memory.
    constexpr std::size_t kMostGrowth = 32;
    require(count * sizeof(T) <= kMostGrowth * rest_.size() + 4096);
    items.resize(count);
    for (T& item : items) get(item);
  }
  template <class T, std::size_t N>
  void get(std::array<T, N>& items) {
    const std::size_t count = get_count();
    require(count <= N);
    for (std::size_t i = 0; i < count; ++i) get(items[i]);
  }
  template <class Value>
  void get(std::map<std::string, Value, std::less<>>& map) {
    for (std::size_t left = get_count(); left > 0; --left) {
      std::string key;
      get(key);
      get(map[key]);
    }
  }

 private:
  [[noreturn]] void fail() const {
    throw UserError(origin_ + " is a damaged digest, or one from a later release",
                    "Remove it, and run `stepscope digest` again");
  }

  std::uint64_t get_unsigned() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail();
  }

  std::size_t get_count() {
    const std::uint64_t count = get_unsigned();
    require(count <= rest_.size());
    return count;
  }

  std::string_view rest_;
  const std::string& origin_;
};

}  // namespace

std::string encode_digest_content(const Digest& digest) {
  DigestEncoder encoder;
  encoder.put(digest);
  return std::move(encoder.bytes);
}

Digest decode_digest_content(std::string_view content, const std::string& origin) {
  DigestDecoder decoder(content, origin);
  Digest digest;
  decoder.get(digest);
  decoder.require(decoder.at_end() && std::ranges::all_of(digest.ranks, is_consistent));
  return digest;
}

}  // namespace stepscope
