#include "trace/events.h"

namespace stepscope {

void HostEvents::append(const HostEvent& event) {
  start_ns.push_back(event.start_ns);
  end_ns.push_back(event.end_ns);
  name.push_back(event.name);
  thread.push_back(event.thread);
  kind.push_back(event.kind);
  role.push_back(event.role);
  correlation.push_back(event.correlation);
  detail.push_back(event.detail);
}

void DeviceEvents::append(const DeviceEvent& event) {
  start_ns.push_back(event.start_ns);
  end_ns.push_back(event.end_ns);
  name.push_back(event.name);
  stream.push_back(event.stream);
  kind.push_back(event.kind);
  copy.push_back(event.copy);
  correlation.push_back(event.correlation);
  bytes.push_back(event.bytes);
  collective.push_back(event.collective);
}

}  // namespace stepscope
