#include "psched/gpus/nvml.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <utility>

#include "config/text.h"
#include "psched/gpus/system_files.h"

namespace psched::gpus {
namespace {

using protocol::GpuProcess;

// These statuses and layouts are those of nvml.h.
constexpr int kSuccess = 0;
constexpr int kNotFound = 6;
constexpr int kBufferTooSmall = 7;
constexpr int kLost = 15;
constexpr int kNeedsReset = 16;

struct PciInfo {
  std::array<char, 16> legacy_bus_id{};
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  unsigned device_id = 0;
  unsigned subsystem_id = 0;
  std::array<char, 32> bus_id{};

  // As sysfs spells it.
  std::string address() const {
    const std::string id = lowered(bus_id.data());
    return id.substr(id.size() - std::min(id.size(), std::string_view("0000:00:00.0").size()));
  }
};

struct MemoryInfo {
  unsigned version = 0x02000028;
  std::uint64_t total = 0;
  std::uint64_t reserved = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

struct OldMemoryInfo {
  std::uint64_t total = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

struct ProcessInfo {
  unsigned pid = 0;
  std::uint64_t memory = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

struct ProcessSample {
  unsigned pid = 0;
  std::uint64_t taken = 0;
  unsigned percent_busy = 0;
  std::array<unsigned, 3> other_engines{};
};

struct EventData {
  void* device = nullptr;
  std::uint64_t type = 0;
  std::uint64_t xid = 0;
  std::array<unsigned, 2> instances{};
};

// The other Xid errors are mostly a program's own doing.
std::string_view fault_of_xid(std::uint64_t xid) {
  switch (xid) {
    case 48:
    case 95:
      return "an uncorrectable memory error";
    case 64:
      return "memory that cannot be remapped";
    case 74:
      return "an NVLink error";
    case 79:
      return "a fall from the bus";
    case 119:
    case 120:
      return "a failure of its firmware";
    default:
      return {};
  }
}

// The node that a name such as "gpu0/gi1/access" has in /dev/nvidia-caps.
std::optional<kernel::DeviceRange> capability_node(const std::string& name) {
  const std::string minors = system_text("/proc/driver/nvidia-caps/mig-minors");
  const std::string majors = system_text("/proc/devices");
  if (!kernel::keyed_line(minors, name + ' ')) return std::nullopt;
  const auto minor = static_cast<unsigned>(kernel::keyed_number(minors, name + ' '));
  for (const std::string_view line : split(majors, '\n')) {
    if (line.ends_with(" nvidia-caps"))
      return {{static_cast<unsigned>(kernel::leading_number(trim(line))), minor, minor}};
  }
  return std::nullopt;
}

}  // namespace

std::string Nvml::start() {
  if (is_started_ || !is_installed()) return {};
  if (const int status = library_.call("nvmlInit_v2"); status != kSuccess) return describe(status);
  is_started_ = true;
  if (library_.call("nvmlEventSetCreate", &events_) != kSuccess) events_ = nullptr;
  return {};
}

std::string Nvml::describe(int status) const {
  auto* words = library_.find<const char*(int)>("nvmlErrorString");
  if (words == nullptr || status < 0) return fmt::format("NVML's status is {}", status);
  return fmt::format("NVML says '{}'", printable(words(status)));
}

std::string Nvml::text_of(const char* call, Handle handle) const {
  constexpr unsigned kLongest = 96;
  std::array<char, kLongest + 1> text{};
  return library_.call(call, handle, text.data(), kLongest) == kSuccess ? printable(text.data())
                                                                        : "";
}

std::optional<unsigned> Nvml::number_of(const char* call, Handle handle) const {
  unsigned number = 0;
  return library_.call(call, handle, &number) == kSuccess ? std::optional(number) : std::nullopt;
}

std::optional<Nvml::Memory> Nvml::memory_of(Handle handle) const {
  if (MemoryInfo info; library_.call("nvmlDeviceGetMemoryInfo_v2", handle, &info) == kSuccess)
    return Memory{info.total - info.reserved, info.used};
  if (OldMemoryInfo info; library_.call("nvmlDeviceGetMemoryInfo", handle, &info) == kSuccess)
    return Memory{info.total, info.used};
  return std::nullopt;
}

CpuSet Nvml::affinity_of(Handle card) const {
  constexpr unsigned kWords = 128;
  constexpr unsigned kBits = 64;
  std::array<std::uint64_t, kWords> mask{};
  CpuSet cpus;
  if (library_.call("nvmlDeviceGetCpuAffinity", card, kWords, mask.data()) != kSuccess) return cpus;
  for (Cpu cpu = 0; cpu < kWords * kBits; ++cpu) {
    if (std::bitset<kBits>(mask.at(cpu / kBits)).test(cpu % kBits)) cpus.insert(cpu);
  }
  return cpus;
}

Nvml::Found Nvml::inspect(Handle card) const {
  Found found{card, card};
  gang::Gpu& gpu = found.device.gpu;
  gpu.uuid = text_of("nvmlDeviceGetUUID", card);
  gpu.name = text_of("nvmlDeviceGetName", card);
  if (gpu.name.empty()) gpu.name = "unknown";
  if (PciInfo pci; library_.call("nvmlDeviceGetPciInfo_v3", card, &pci) == kSuccess)
    gpu.bus = pci.address();
  gpu.memory = memory_of(card).value_or(Memory{}).usable;
  gpu.is_divisible = number_of("nvmlDeviceGetComputeMode", card).value_or(0) == 0;
  gpu.near = affinity_of(card);
  if (gpu.near.empty()) gpu.near = cpus_near(gpu.bus);
  if (const auto minor = number_of("nvmlDeviceGetMinorNumber", card))
    found.device.nodes = {{protocol::kNvidiaNodes.major, *minor, *minor}};
  return found;
}

// A card without MIG stands for itself. One in that mode cannot compute as a whole.
std::vector<Nvml::Found> Nvml::instances_of(const Found& card) const {
  unsigned mode = 0;
  unsigned pending = 0;
  if (library_.call("nvmlDeviceGetMigMode", card.handle, &mode, &pending) != kSuccess || mode == 0)
    return {card};
  std::vector<Found> instances;
  const unsigned most = number_of("nvmlDeviceGetMaxMigDeviceCount", card.handle).value_or(0);
  for (unsigned at = 0; at < most; ++at) {
    Handle handle = nullptr;
    if (library_.call("nvmlDeviceGetMigDeviceHandleByIndex", card.handle, at, &handle) != kSuccess)
      continue;
    protocol::GpuDevice& device =
        instances.emplace_back(Found{handle, card.handle, card.device}).device;
    device.ordinal.reset();
    device.gpu.uuid = text_of("nvmlDeviceGetUUID", handle);
    if (std::string name = text_of("nvmlDeviceGetName", handle); !name.empty())
      device.gpu.name = std::move(name);
    device.gpu.memory = memory_of(handle).value_or(Memory{}).usable;
    device.gpu.can_be_parked = false;
    const auto outer = number_of("nvmlDeviceGetGpuInstanceId", handle);
    const auto inner = number_of("nvmlDeviceGetComputeInstanceId", handle);
    if (!outer || !inner || device.nodes.empty()) continue;
    const std::string path = fmt::format("gpu{}/gi{}/", device.nodes.front().first, *outer);
    for (const std::string& name : {path + "access", fmt::format("{}ci{}/access", path, *inner)}) {
      if (const auto node = capability_node(name)) device.nodes.push_back(*node);
    }
  }
  return instances;
}

bool Nvml::are_linked(const Found& one, const Found& other) const {
  constexpr int kOverNvLink = 2;
  constexpr unsigned kMostLinks = 18;
  int answer = 0;
  if (library_.call("nvmlDeviceGetP2PStatus", one.card, other.card, kOverNvLink, &answer) ==
      kSuccess)
    return answer == 0;
  for (unsigned link = 0; link < kMostLinks; ++link) {
    PciInfo far;
    if (library_.call("nvmlDeviceGetNvLinkRemotePciInfo_v2", one.card, link, &far) == kSuccess &&
        far.address() == other.device.gpu.bus) {
      return true;
    }
  }
  return false;
}

// Instances cannot reach each other's memory, so they are near nothing.
void Nvml::measure_distances(std::vector<Found>& all) const {
  for (Found& one : all) {
    for (const Found& other : all) {
      if (&one == &other || one.handle != one.card || other.handle != other.card) continue;
      std::map<std::string, unsigned>& distances = one.device.gpu.distances;
      int ancestor = 0;  // From 0 on one board, to 50 across NUMA nodes.
      if (are_linked(one, other)) {
        distances[other.device.gpu.bus] = gang::Gpu::kLinked;
      } else if (library_.call("nvmlDeviceGetTopologyCommonAncestor", one.card, other.card,
                               &ancestor) == kSuccess) {
        distances[other.device.gpu.bus] = std::min(
            gang::Gpu::kFarthest / 2 + static_cast<unsigned>(ancestor), gang::Gpu::kFarthest);
      }
    }
  }
}

std::vector<protocol::GpuDevice> Nvml::find_devices() {
  unsigned count = 0;
  if (is_started_) library_.call("nvmlDeviceGetCount_v2", &count);
  std::vector<Found> cards;
  for (unsigned index = 0; index < count; ++index) {
    Handle card = nullptr;
    if (library_.call("nvmlDeviceGetHandleByIndex_v2", index, &card) == kSuccess)
      cards.push_back(inspect(card));
  }
  std::ranges::stable_sort(cards, {}, [](const Found& card) { return card.device.gpu.bus; });
  std::vector<Found> all;
  for (unsigned ordinal = 0; Found & card : cards) {
    card.device.ordinal = ordinal++;
    std::ranges::copy_if(instances_of(card), back_inserter(all),
                         [](const Found& each) { return !each.device.gpu.uuid.empty(); });
  }
  const auto uuid = [](const Found& each) { return each.device.gpu.uuid; };
  // The links take a call for each pair, and change only with the GPUs.
  if (!std::ranges::equal(all, found_, {}, uuid, uuid)) {
    constexpr std::uint64_t kXidErrors = 0x8;
    measure_distances(all);
    found_ = std::move(all);
    for (const Found& card : cards) {
      if (events_ != nullptr)
        library_.call("nvmlDeviceRegisterEvents", card.handle, kXidErrors, events_);
    }
  }
  std::vector<protocol::GpuDevice> devices;
  std::ranges::transform(found_, back_inserter(devices), &Found::device);
  return devices;
}

void Nvml::take_events() {
  constexpr int kMostAtOnce = 64;
  faults_.clear();
  EventData event;
  for (int left = events_ == nullptr ? 0 : kMostAtOnce;
       left > 0 && library_.call("nvmlEventSetWait_v2", events_, &event, 0U) == kSuccess; --left) {
    if (const std::string_view fault = fault_of_xid(event.xid); !fault.empty())
      faults_[event.device] = fmt::format("the driver reports {} (Xid {})", fault, event.xid);
  }
}

// Both versions have one layout, but some drivers of the 535 series wrote longer records from the
// third, and one lacks it. So the second comes first, and the buffer is twice as long as asked for.
int Nvml::list_processes(const std::string& call, Handle handle,
                         std::vector<GpuProcess>& processes) const {
  const bool has_second = library_.find<void()>((call + "_v2").c_str()) != nullptr;
  const std::string name = call + (has_second ? "_v2" : "_v3");
  std::vector<ProcessInfo> found;
  unsigned count = 0;
  int status = kBufferTooSmall;
  for (int tries = 0; tries < 4 && status == kBufferTooSmall; ++tries) {
    count += 16;
    found.resize(2 * std::size_t{count});
    status = library_.call(name.c_str(), handle, &count, found.data());
  }
  found.resize(status == kSuccess ? std::min<std::size_t>(count, found.size()) : 0);
  for (const ProcessInfo& info : found) {
    processes.push_back({static_cast<int>(info.pid),
                         info.memory == UINT64_MAX ? std::nullopt : std::optional(info.memory)});
  }
  return status;
}

// It lists only those that were at work since the last call.
void Nvml::sample_processes(Found& gpu, std::vector<GpuProcess>& processes) const {
  std::vector<ProcessSample> samples(1024);
  auto count = static_cast<unsigned>(samples.size());
  const int status = library_.call("nvmlDeviceGetProcessUtilization", gpu.handle, samples.data(),
                                   &count, gpu.last_sample);
  if (status != kSuccess && status != kNotFound) return;
  samples.resize(status == kSuccess ? std::min<std::size_t>(count, samples.size()) : 0);
  for (GpuProcess& process : processes) {
    unsigned most = 0;
    for (const ProcessSample& sample : samples) {
      if (std::cmp_equal(sample.pid, process.pid)) most = std::max(most, sample.percent_busy);
      gpu.last_sample = std::max(gpu.last_sample, sample.taken);
    }
    process.percent_busy = most;
  }
}

protocol::GpuReading Nvml::read(Found& gpu) const {
  protocol::GpuReading reading{gpu.device.gpu.uuid};
  if (const auto fault = faults_.find(gpu.card); fault != faults_.end())
    reading.fault = fault->second;
  std::vector<GpuProcess> processes;
  std::array<unsigned, 2> rates{};
  const int listing = list_processes("nvmlDeviceGetComputeRunningProcesses", gpu.handle, processes);
  const int rating = library_.call("nvmlDeviceGetUtilizationRates", gpu.handle, rates.data());
  for (const int status : {listing, rating}) {
    if (status == kLost || status == kNeedsReset) reading.fault = describe(status);
  }
  if (rating == kSuccess) reading.percent_busy = rates.front();
  if (const auto memory = memory_of(gpu.handle)) reading.memory_used = memory->used;
  if (listing != kSuccess) return reading;
  // Clients of MPS come only with its server.
  if (!processes.empty())
    list_processes("nvmlDeviceGetMPSComputeRunningProcesses", gpu.handle, processes);
  if (processes.size() > 1) sample_processes(gpu, processes);
  reading.processes = std::move(processes);
  return reading;
}

std::vector<protocol::GpuReading> Nvml::read() {
  take_events();
  std::vector<protocol::GpuReading> readings;
  for (Found& gpu : found_) readings.push_back(read(gpu));
  return readings;
}

}  // namespace psched::gpus
