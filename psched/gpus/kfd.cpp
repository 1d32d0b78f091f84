#include "psched/gpus/kfd.h"

#include <algorithm>

#include "config/text.h"
#include "psched/gpus/system_files.h"

namespace psched::gpus {
namespace {

constexpr std::string_view kKfdNodes = "/sys/class/kfd/kfd/topology/nodes";
constexpr std::string_view kKfdProcesses = "/sys/class/kfd/kfd/proc";
// The graphics that come with a CPU have no more, and nobody who asks for a GPU means those.
constexpr Bytes kMostOfBuiltIn = 2 * kGiB;

}  // namespace

Kfd::Found Kfd::inspect(const std::string& folder) {
  const std::string properties = system_text(folder + "/properties");
  const auto property = [&](const std::string& name) {
    return kernel::keyed_number(properties, name + ' ');
  };
  const std::uint64_t location = property("location_id");
  const auto minor = static_cast<unsigned>(property("drm_render_minor"));
  Found found{.device = {.vendor = protocol::GpuVendor::amd,
                         .nodes = {{protocol::kRenderNodes.major, minor, minor}}},
              .id = system_number(folder + "/gpu_id").value_or(0),
              .hive = property("hive_id")};
  gang::Gpu& gpu = found.device.gpu;
  gpu.bus = fmt::format("{:04x}:{:02x}:{:02x}.{}", property("domain"), location >> 8U,
                        (location >> 3U) & 0x1fU, location & 0x7U);
  const std::uint64_t serial = property("unique_id");
  gpu.uuid = serial != 0 ? fmt::format("GPU-{:016x}", serial) : "GPU-" + gpu.bus;
  gpu.name = printable(trim(system_text(pci_file(gpu.bus, "product_name"))));
  if (const std::uint64_t target = property("gfx_target_version"); gpu.name.empty())
    gpu.name = fmt::format("AMD gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100);
  gpu.memory = system_number(pci_file(gpu.bus, "mem_info_vram_total")).value_or(0);
  gpu.can_be_parked = false;
  gpu.near = cpus_near(gpu.bus);
  return found;
}

std::vector<protocol::GpuDevice> Kfd::find_devices() {
  std::vector<std::string> nodes = kernel::list_directory(system_path(std::string(kKfdNodes)));
  std::ranges::sort(nodes, {},
                    [](const std::string& name) { return kernel::leading_number(name); });
  found_.clear();
  unsigned ordinal = 0;
  for (const std::string& node : nodes) {
    Found each = inspect(fmt::format("{}/{}", kKfdNodes, node));
    // A CPU's node has no id, and a GPU that we may not open shows no minor.
    if (each.id == 0 || each.device.nodes.front().first == 0) continue;
    each.device.ordinal = ordinal++;
    gang::Gpu& gpu = each.device.gpu;
    // The partitions of one card may share its serial number.
    const auto is_namesake = [&](const Found& other) { return other.device.gpu.uuid == gpu.uuid; };
    if (std::ranges::any_of(found_, is_namesake)) gpu.uuid += '-' + gpu.bus;
    if (gpu.memory == 0 || gpu.memory > kMostOfBuiltIn) found_.push_back(std::move(each));
  }
  std::vector<protocol::GpuDevice> devices;
  for (const Found& one : found_) {
    gang::Gpu& gpu = devices.emplace_back(one.device).gpu;
    for (const Found& other : found_) {
      if (&other != &one && one.hive != 0 && other.hive == one.hive)
        gpu.distances[other.device.gpu.bus] = gang::Gpu::kLinked;
    }
  }
  return devices;
}

std::vector<protocol::GpuReading> Kfd::read() const {
  std::vector<protocol::GpuReading> readings;
  if (found_.empty()) return readings;
  const auto pids = kernel::list_directory(system_path(std::string(kKfdProcesses)));
  for (const auto& [device, id, hive] : found_) {
    protocol::GpuReading& reading = readings.emplace_back(protocol::GpuReading{device.gpu.uuid});
    const std::string& bus = device.gpu.bus;
    if (system_text(pci_file(bus, "vendor")).empty()) reading.fault = "it has left the PCI bus";
    reading.memory_used = system_number(pci_file(bus, "mem_info_vram_used"));
    if (const auto busy = system_number(pci_file(bus, "gpu_busy_percent")))
      reading.percent_busy = static_cast<unsigned>(*busy);
    std::vector<protocol::GpuProcess>& processes = reading.processes.emplace();
    for (const std::string& pid : pids) {
      const auto memory = system_number(fmt::format("{}/{}/vram_{}", kKfdProcesses, pid, id));
      if (memory > 0U) processes.push_back({static_cast<int>(kernel::leading_number(pid)), memory});
    }
  }
  return readings;
}

}  // namespace psched::gpus
