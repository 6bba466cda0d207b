#include "trace/chrome/raw_strings.h"

#include "trace/json/strings.h"

namespace stepscope {

StringId RawStrings::intern(std::string_view raw) {
  const Entry& entry = entries_.get(raw, [this](std::string_view text) {
    const DecodedString decoded = decode_json_string(text);
    return Entry{pool_.intern(decoded.text), decoded.repair};
  });
  if (entry.repair) repairs_.add(*entry.repair);
  return entry.id;
}

}  // namespace stepscope
