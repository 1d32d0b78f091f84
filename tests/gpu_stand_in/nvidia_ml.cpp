// libnvidia-ml.so.1, as far as psched and its check with pynvml call it. The records are written by
// their offsets in nvml.h, so that they share no declaration with psched's.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <span>
#include <thread>
#include <vector>

#include "folder.h"

namespace {

using stand_in::Process;

constexpr int kInvalid = 2;
constexpr int kUnsupported = 3;
constexpr int kNotFound = 6;
constexpr int kTooSmall = 7;
constexpr int kTimeout = 10;
constexpr int kWrongVersion = 25;
constexpr std::uint64_t kReserved = 512ULL << 20U;

// The cards come in the order of their indexes.
struct Device {
  std::string uuid;
  std::string name;    // With underscores for blanks.
  std::string card;    // Its own UUID, or for an instance its card's.
  unsigned minor = 0;  // Of an instance: its id.
  unsigned bus = 0;
  std::uint64_t memory = 0;
  std::uint64_t cpus = 0;
  int bridge = 0;  // Two cards with the same one have an NVLink.

  bool is_instance() const { return card != uuid; }
};

std::vector<Device>& devices() {
  static std::vector<Device> all = [] {
    std::vector<Device> read;
    std::ifstream lines(stand_in::file("gpus"));
    for (Device it; lines >> it.uuid >> it.name >> it.card >> it.minor >> it.bus >> it.memory >>
                    it.cpus >> it.bridge;) {
      std::ranges::replace(it.name, '_', ' ');
      read.push_back(it);
    }
    return read;
  }();
  return all;
}

std::vector<Device*> instances_of(const Device* card) {
  std::vector<Device*> found;
  for (Device& each : devices()) {
    if (each.is_instance() && each.card == card->uuid) found.push_back(&each);
  }
  return found;
}

std::map<unsigned, Process> processes_on(const Device* device) {
  std::map<unsigned, Process> found;
  for (const auto& entry : std::filesystem::directory_iterator(stand_in::file("procs"))) {
    const Process process(entry.path().filename());
    if (process.uuid == device->uuid && process.state >= 0 &&
        process.state != Process::checkpointed)
      found.emplace(std::stoul(entry.path().filename()), process);
  }
  return found;
}

// Runs `answer` unless the call is to fail.
int call(const char* name, const Device* device, const auto& answer) {
  while (exists(stand_in::file("hang"))) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  int status = stand_in::failure_of(name);
  if (status == 0 && device != nullptr) status = stand_in::failure_of(device->card);
  return status != 0 ? status : answer();
}

template <class Field>
int put(void* record, std::size_t offset, Field value) {
  std::memcpy(std::span(static_cast<char*>(record), offset + sizeof value).subspan(offset).data(),
              &value, sizeof value);
  return 0;
}

int put_text(char* target, unsigned size, const std::string& text) {
  if (text.size() >= size) return kTooSmall;
  std::memcpy(target, text.c_str(), text.size() + 1);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): they are NVIDIA's names.
extern "C" {

int nvmlInit_v2() {
  return call("Init", nullptr, [] { return 0; });
}
int nvmlInitWithFlags(unsigned /*flags*/) { return nvmlInit_v2(); }

const char* nvmlErrorString(int status) {
  if (status == 15) return "GPU is lost";
  return status == 18 ? "Driver/library version mismatch" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  return put(count, 0,
             static_cast<unsigned>(std::ranges::count(devices(), false, &Device::is_instance)));
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device** handle) {
  if (index >= devices().size()) return kInvalid;
  *handle = &devices()[index];
  return call("Handle", *handle, [] { return 0; });
}

int nvmlDeviceGetUUID(Device* device, char* text, unsigned size) {
  return call("UUID", device, [&] { return put_text(text, size, device->uuid); });
}

int nvmlDeviceGetName(Device* device, char* text, unsigned size) {
  return call("Name", device, [&] { return put_text(text, size, device->name); });
}

int nvmlDeviceGetMinorNumber(Device* device, unsigned* minor) {
  return call("Minor", device, [&] { return put(minor, 0, device->minor); });
}

int nvmlDeviceGetPciInfo_v3(Device* device, char* record) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const std::string bus{kDigits[device->bus / 16], kDigits[device->bus % 16]};
  put(record, 20, device->bus);
  return put_text(std::span(record, 68).subspan(36).data(), 32, "00000000:" + bus + ":00.0");
}

int nvmlDeviceGetMemoryInfo_v2(Device* device, unsigned* record) {
  return call("Memory", device, [&] {
    if (*record != 0x02000028) return kWrongVersion;
    std::uint64_t used = 0;
    for (const auto& [pid, process] : processes_on(device)) used += process.bytes;
    put(record, 8, device->memory + kReserved);
    put(record, 16, kReserved);
    put(record, 24, device->memory - used);
    return put(record, 32, used);
  });
}

int nvmlDeviceGetUtilizationRates(Device* device, unsigned* record) {
  return call("Utilization", device, [&] {
    unsigned percent = 0;
    for (const auto& [pid, process] : processes_on(device)) percent += process.percent;
    put(record, 4, 0U);
    return device->is_instance() ? kUnsupported : put(record, 0, std::min(percent, 100U));
  });
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device* device, unsigned* count, void* records) {
  return call("Processes", device, [&] {
    const std::map<unsigned, Process> found = processes_on(device);
    const bool fits = found.size() <= *count;
    *count = static_cast<unsigned>(found.size());
    if (!fits) return kTooSmall;
    for (std::size_t at = 0; const auto& [pid, process] : found) {
      put(records, at, pid);
      put(records, at + 8, process.bytes);
      put(records, at + 16, UINT64_MAX);
      at += 24;
    }
    return 0;
  });
}

int nvmlDeviceGetProcessUtilization(Device* device, void* records, unsigned* count,
                                    std::uint64_t since) {
  std::map<unsigned, Process> found = processes_on(device);
  std::erase_if(found, [](const auto& each) { return each.second.percent == 0; });
  const bool fits = found.size() <= *count;
  *count = static_cast<unsigned>(found.size());
  if (found.empty() || !fits) return fits ? kNotFound : kTooSmall;
  for (std::size_t at = 0; const auto& [pid, process] : found) {
    put(records, at, pid);
    put(records, at + 8, since + 1);
    put(records, at + 16, process.percent);
    at += 32;
  }
  return 0;
}

int nvmlDeviceGetCpuAffinity(Device* device, unsigned /*words*/, std::uint64_t* mask) {
  return call("Affinity", device, [&] { return put(mask, 0, device->cpus); });
}

int nvmlDeviceGetP2PStatus(Device* one, Device* other, int /*kind*/, int* answer) {
  return call("P2P", one, [&] { return put(answer, 0, one->bridge == other->bridge ? 0 : 5); });
}

int nvmlDeviceGetTopologyCommonAncestor(Device* one, Device* other, int* level) {
  return put(level, 0, one->cpus == other->cpus ? 40 : 50);
}

int nvmlDeviceGetMigMode(Device* device, unsigned* now, unsigned* pending) {
  *now = *pending = 1;
  return instances_of(device).empty() ? kUnsupported : 0;
}

int nvmlDeviceGetMaxMigDeviceCount(Device* /*device*/, unsigned* count) {
  return put(count, 0, 7U);
}

// Every other place is empty.
int nvmlDeviceGetMigDeviceHandleByIndex(Device* device, unsigned index, Device** handle) {
  const std::vector<Device*> instances = instances_of(device);
  if (index % 2 == 0 || index / 2 >= instances.size()) return kNotFound;
  *handle = instances[index / 2];
  return 0;
}

int nvmlDeviceGetGpuInstanceId(Device* device, unsigned* id) { return put(id, 0, device->minor); }
int nvmlDeviceGetComputeInstanceId(Device* /*device*/, unsigned* id) { return put(id, 0, 0U); }

int nvmlEventSetCreate(void** set) {
  *set = &devices();
  return 0;
}

int nvmlDeviceRegisterEvents(Device* /*device*/, std::uint64_t /*types*/, void* /*set*/) {
  return 0;
}

int nvmlEventSetWait_v2(void* /*set*/, void** record, unsigned /*timeout*/) {
  std::string uuid;
  std::uint64_t xid = 0;
  if (!(std::ifstream(stand_in::file("xid")) >> uuid >> xid)) return kTimeout;
  std::filesystem::remove(stand_in::file("xid"));
  *record = &*std::ranges::find(devices(), uuid, &Device::uuid);
  put(record, 8, std::uint64_t{8});
  return put(record, 16, xid);
}
}
// NOLINTEND(readability-identifier-naming)
