#include "collector/nccl_ranges.h"

#include <charconv>
#include <map>

namespace stepscope::collector {
namespace {

struct PayloadField {
  std::size_t offset = 0;
  std::size_t bytes = 0;  ///< 0 if the schema lacks the field
};

struct NcclSchema {
  PayloadField communicator;  ///< from NCCL 2.25
  PayloadField message_bytes;
  PayloadField peer;
  PayloadField ranks;
};

struct NcclCall {
  std::optional<std::uint64_t> communicator;
  std::optional<std::uint64_t> message_bytes;
  std::optional<std::uint64_t> peer;
  std::optional<std::uint64_t> ranks;
};

struct NcclCommunicator {
  Number size = 0;
  std::int64_t collectives = 0;
};

/// Under `table_mutex`.
struct NcclTables {
  std::map<std::uint64_t, NcclSchema> schemas;
  std::map<std::uint64_t, NcclCommunicator> communicators;
  /// Where calls do not name their communicator, they can be counted only if there is just one.
  NcclCommunicator unnamed;
  int unnamed_made = 0;
};

NcclTables& nccl_tables() {
  static NcclTables& tables = *new NcclTables;
  return tables;
}

std::size_t size_of_entry(const nvtxPayloadSchemaEntry_t& entry) {
  switch (entry.type) {
    case NVTX_PAYLOAD_ENTRY_TYPE_SIZE:
    case NVTX_PAYLOAD_ENTRY_TYPE_UINT64:
    case NVTX_PAYLOAD_ENTRY_TYPE_INT64:
    case NVTX_PAYLOAD_ENTRY_TYPE_ULONG:
    case NVTX_PAYLOAD_ENTRY_TYPE_LONG:
      return 8;
    default:  // int, and enumerations
      return 4;
  }
}

std::optional<std::uint64_t> read_field(const nvtxPayloadData_t& data, PayloadField field) {
  if (field.bytes == 0 || field.offset + field.bytes > data.size) return std::nullopt;
  std::uint64_t value = 0;
  std::memcpy(&value, static_cast<const char*>(data.payload) + field.offset, field.bytes);
  return value;
}

NcclCall read_call(Payloads payloads) {
  const NcclTables& tables = nccl_tables();
  for (const nvtxPayloadData_t& data : payloads) {
    const auto found = tables.schemas.find(data.schemaId);
    if (found == tables.schemas.end() || data.payload == nullptr) continue;
    const NcclSchema& schema = found->second;
    return {read_field(data, schema.communicator), read_field(data, schema.message_bytes),
            read_field(data, schema.peer), read_field(data, schema.ranks)};
  }
  return {};
}

void note_communicator(const NcclCall& call, bool is_new) {
  NcclTables& tables = nccl_tables();
  if (!call.ranks) return;
  if (call.communicator) {
    tables.communicators[*call.communicator].size = *call.ranks;
  } else if (is_new) {
    const bool same_size = tables.unnamed_made++ == 0 || tables.unnamed.size == *call.ranks;
    tables.unnamed.size = same_size ? *call.ranks : 0;
  }
}

const Name* communicator_name(std::optional<std::uint64_t> hash) {
  if (!hash) return intern("nccl");
  std::array<char, 18> text = {'0', 'x'};
  return intern({text.data(), std::to_chars(text.data() + 2, text.end(), *hash, 16).ptr});
}

}  // namespace

void register_nccl_schema(const nvtxPayloadSchemaAttr_t& schema) {
  NcclSchema fields;
  std::size_t end = 0;
  for (std::size_t i = 0; schema.entries != nullptr && i < schema.numEntries; ++i) {
    const nvtxPayloadSchemaEntry_t& entry = schema.entries[i];
    const std::size_t bytes = size_of_entry(entry);
    // An offset of zero means the next aligned place.
    const PayloadField field{entry.offset != 0 ? entry.offset : (end + bytes - 1) / bytes * bytes,
                             bytes};
    end = field.offset + bytes;
    const std::string_view name = entry.name != nullptr ? entry.name : "";
    if (name == "NCCL communicator ID") fields.communicator = field;
    if (name == "Message size [bytes]" || name == "Bytes") fields.message_bytes = field;
    if (name == "Peer rank") fields.peer = field;
    if (name == "No. of ranks") fields.ranks = field;
  }
  const std::lock_guard lock(table_mutex());
  nccl_tables().schemas[schema.schemaId] = fields;
}

std::optional<CollectiveRecord> on_nccl_range_pushed(const Name& name, Payloads payloads) {
  if (name.text == "ncclGroupEnd") return CollectiveRecord{.kind = CollectiveKind::NcclGroup};
  std::unique_lock lock(table_mutex());
  NcclTables& tables = nccl_tables();
  const NcclCall call = read_call(payloads);
  note_communicator(call, name.text.starts_with("ncclCommInit") || name.text == "ncclCommSplit");
  if (!call.message_bytes) return std::nullopt;
  NcclCommunicator& communicator =
      call.communicator ? tables.communicators[*call.communicator] : tables.unnamed;
  const bool is_known = call.communicator || tables.unnamed_made <= 1;
  CollectiveRecord record{.kind = CollectiveKind::NcclCall,
                          .bytes = static_cast<std::int64_t>(*call.message_bytes),
                          .group_size = communicator.size};
  // Only two ranks see a send or a receive, so counting it would set the members' counts apart.
  if (call.peer) {
    record.peer = static_cast<std::int32_t>(*call.peer);
  } else if (is_known) {
    record.sequence = communicator.collectives++;
  }
  lock.unlock();
  if (is_known && is_recording()) record.communicator = id_of(communicator_name(call.communicator));
  return record;
}

void on_nccl_range_popped(Payloads payloads) {
  const std::lock_guard lock(table_mutex());
  note_communicator(read_call(payloads), false);
}

}  // namespace stepscope::collector
