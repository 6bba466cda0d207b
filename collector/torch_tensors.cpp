#include "collector/torch_tensors.h"

#include <fcntl.h>
#include <unistd.h>

#include <span>

namespace stepscope::collector {
namespace {

/// Mirrors c10::IValue, as the probe confirms.
struct TorchValue {
  const char* payload = nullptr;
  std::uint32_t tag = 0;
};

struct TorchValues {
  const TorchValue* first = nullptr;
  std::size_t count = 0;
};

struct TensorShape {
  std::int64_t elements = 0;
  std::uint16_t scalar_type = 0;
};

struct ScalarType {
  std::string_view name;
  std::int64_t bytes = 0;
};

/// In the order of c10::ScalarType, which saved models depend on.
constexpr auto kScalarTypes = std::to_array<ScalarType>({{"uint8", 1},
                                                         {"int8", 1},
                                                         {"int16", 2},
                                                         {"int32", 4},
                                                         {"int64", 8},
                                                         {"float16", 2},
                                                         {"float32", 4},
                                                         {"float64", 8},
                                                         {},
                                                         {"complex64", 8},
                                                         {"complex128", 16},
                                                         {"bool", 1},
                                                         {},
                                                         {},
                                                         {},
                                                         {"bfloat16", 2}});
constexpr std::uint16_t kDoubleType = 7;

struct TensorLayout {
  std::size_t inputs_offset = 0;  ///< in a RecordFunction
  std::size_t shape_offset = 0;   ///< in a TensorImpl
  std::uint32_t tensor_tag = 0;
};

struct TensorProbe {
  const char* tensor = nullptr;
  std::int64_t elements = 0;
  std::size_t inputs = 0;
};

thread_local constinit TensorProbe expected_probe;
std::atomic<const TensorLayout*> learnt_layout{nullptr};

/// Reads through the kernel, so that a wrong guess at an address is an error and not a crash.
class MemoryReader {
 public:
  MemoryReader() = default;
  MemoryReader(const MemoryReader&) = delete;
  MemoryReader& operator=(const MemoryReader&) = delete;
  ~MemoryReader() { close(descriptor_); }

  template <class T>
  T read(const void* base, std::size_t offset) const {
    T value;
    const auto address = static_cast<off_t>(reinterpret_cast<std::uintptr_t>(base) + offset);
    return pread(descriptor_, &value, sizeof(value), address) == sizeof(value) ? value : T();
  }

 private:
  int descriptor_ = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
};

template <class Matches>
std::optional<std::size_t> first_offset_where(const Matches& matches) {
  constexpr std::size_t kSearchedBytes = 512;
  for (std::size_t offset = 0; offset < kSearchedBytes; offset += sizeof(void*)) {
    if (matches(offset)) return offset;
  }
  return std::nullopt;
}

template <class T>
T load_at(const void* base, std::size_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(base) + offset, sizeof(value));
  return value;
}

}  // namespace

void expect_tensor_probe(const void* tensor, std::int64_t elements, std::size_t inputs) {
  expected_probe = {static_cast<const char*>(tensor), elements, inputs};
}

void learn_tensor_layout(const void* probe_function) {
  const TensorProbe probe = std::exchange(expected_probe, {});
  if (probe.tensor == nullptr || learnt_layout != nullptr) return;
  const MemoryReader memory;
  TorchValue last;
  const auto inputs_offset = first_offset_where([&](std::size_t offset) {
    const auto values = memory.read<TorchValues>(probe_function, offset);
    if (values.count != probe.inputs) return false;
    last = memory.read<TorchValue>(values.first, (values.count - 1) * sizeof(TorchValue));
    return last.payload == probe.tensor &&
           memory.read<TorchValue>(values.first, 0).payload == probe.tensor;
  });
  const auto shape_offset = first_offset_where([&](std::size_t offset) {
    const auto shape = memory.read<TensorShape>(probe.tensor, offset);
    return shape.elements == probe.elements && shape.scalar_type == kDoubleType;
  });
  if (inputs_offset && shape_offset) {
    learnt_layout = new TensorLayout{*inputs_offset, *shape_offset, last.tag};
  }
}

TensorSummary summarize_tensor_inputs(const void* function) {
  const TensorLayout* layout = learnt_layout;
  if (layout == nullptr) return {};
  const auto values = load_at<TorchValues>(function, layout->inputs_offset);
  TensorSummary summary;
  for (const TorchValue& value : std::span(values.first, values.count)) {
    if (value.tag != layout->tensor_tag) return {};
    const auto shape = load_at<TensorShape>(value.payload, layout->shape_offset);
    const ScalarType type =
        shape.scalar_type < kScalarTypes.size() ? kScalarTypes[shape.scalar_type] : ScalarType();
    if (type.bytes == 0) return {};
    summary = {summary.bytes.value_or(0) + shape.elements * type.bytes, type.name};
  }
  return summary;
}

}  // namespace stepscope::collector
