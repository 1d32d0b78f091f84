#include "kernel_iface/topology.h"

#include <fcntl.h>
#include <hwloc.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "config/error.h"
#include "config/spelling.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/process.h"

namespace psched::kernel {
namespace {

using Topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

Topology new_topology() {
  // These would make hwloc answer, without a word, for another machine than the one asked about.
  for (const char* name : {"HWLOC_XMLFILE", "HWLOC_SYNTHETIC", "HWLOC_FSROOT"}) unsetenv(name);
  // Probing devices takes longer than all the rest, and x86 would pin us to each CPU in turn.
  setenv("HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_opencl,hwloc_pci", 1);
  setenv("HWLOC_COMPONENTS", "-x86,-linuxio", 1);
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw_errno("cannot start hwloc");
  return {topology, hwloc_topology_destroy};
}

std::vector<hwloc_obj_t> objects(hwloc_topology_t topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t at = nullptr;
       (at = hwloc_get_next_obj_by_type(topology, type, at)) != nullptr;) {
    if (at->os_index > kMaxId) throw Error("a CPU or NUMA node has no number up to {}", kMaxId);
    found.push_back(at);
  }
  return found;
}

unsigned index_above(hwloc_topology_t topology, hwloc_obj_t cpu, hwloc_obj_type_t type,
                     unsigned otherwise) {
  const hwloc_obj* above = hwloc_get_ancestor_obj_by_type(topology, type, cpu);
  return above != nullptr ? above->logical_index : otherwise;
}

// Of several that are attached at one level, as HBM is beside DRAM, the first is the ordinary one.
NumaId nearest_numa(hwloc_topology_t topology, hwloc_obj_t cpu) {
  const hwloc_obj* above = cpu;
  while (above != nullptr && above->memory_first_child == nullptr) above = above->parent;
  if (above == nullptr) return hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, 0)->os_index;
  while (above->memory_first_child != nullptr) above = above->memory_first_child;
  return above->os_index;
}

unsigned described_clock(hwloc_obj_t object) {
  for (; object != nullptr; object = object->parent) {
    if (const char* mhz = hwloc_obj_get_info_by_name(object, "ClockMHz")) {
      return leading_number<unsigned>(mhz);
    }
  }
  return 0;
}

unsigned measured_clock(Cpu cpu) {
  if (const auto khz = try_read_file(
          fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/cpuinfo_max_freq", cpu))) {
    return leading_number<unsigned>(*khz) / 1000;
  }
  // A virtual machine has no cpufreq.
  static const unsigned first_listed = [] {
    const std::string listing = try_read_file("/proc/cpuinfo").value_or("");
    const std::string_view line = keyed_line(listing, "cpu MHz").value_or("");
    return leading_number<unsigned>(line.substr(line.find(':') + 1));
  }();
  return first_listed;
}

std::vector<Hardware::NumaNode> numa_nodes(hwloc_topology_t topology) {
  constexpr unsigned kLocal = 10;
  constexpr unsigned kRemote = 20;
  hwloc_distances_s* matrix = nullptr;
  unsigned matrices = 1;
  hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &matrices, &matrix,
                              HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  std::vector<hwloc_obj_t> found = objects(topology, HWLOC_OBJ_NUMANODE);
  std::ranges::sort(found, {}, &hwloc_obj::os_index);
  std::vector<Hardware::NumaNode> nodes;
  for (hwloc_obj_t from : found) {
    Hardware::NumaNode& node = nodes.emplace_back();
    node.id = from->os_index;
    node.memory = from->attr->numanode.local_memory;
    node.name = printable(from->name != nullptr ? from->name : "");
    for (hwloc_obj_t to : found) {
      hwloc_uint64_t there = from == to ? kLocal : kRemote;
      hwloc_uint64_t back = 0;
      if (matrix != nullptr) hwloc_distances_obj_pair_values(matrix, from, to, &there, &back);
      node.distance[to->os_index] = static_cast<unsigned>(there);
    }
  }
  if (matrix != nullptr) hwloc_distances_release(topology, matrix);
  return nodes;
}

Hardware describe(hwloc_topology_t topology, const CpuSet& wanted, const CpuSet& by_default) {
  Hardware hardware{.numa = numa_nodes(topology)};
  CpuSet present;
  for (hwloc_obj_t cpu : objects(topology, HWLOC_OBJ_PU)) {
    present.insert(cpu->os_index);
    if (!(wanted.empty() ? by_default : wanted).contains(cpu->os_index)) continue;
    const unsigned package = index_above(topology, cpu, HWLOC_OBJ_PACKAGE, 0);
    hardware.cpus.push_back({.id = cpu->os_index,
                             .core = index_above(topology, cpu, HWLOC_OBJ_CORE, cpu->logical_index),
                             .l3 = index_above(topology, cpu, HWLOC_OBJ_L3CACHE, package),
                             .package = package,
                             .numa = nearest_numa(topology, cpu),
                             .clock_mhz = described_clock(cpu)});
  }
  if (!present.includes(wanted)) {
    throw Error("/Machine/Cpus names CPUs {}, which psched cannot use here; choose among {}",
                format_ids(wanted - present), format_ids(present));
  }
  struct sysinfo system {};
  if (sysinfo(&system) == 0) hardware.swap = Bytes{system.totalswap} * system.mem_unit;
  hardware.host = host_name();
  return hardware;
}

}  // namespace

Hardware discover_hardware(const CpuSet& cpus) {
  // No plugin is of use here, and the one for XML alone would double our resident size.
  setenv("HWLOC_PLUGINS_PATH", "", 1);
  const Topology topology = new_topology();
  if (hwloc_topology_load(topology.get()) != 0) throw_errno("hwloc cannot read this machine");
  Hardware hardware = describe(topology.get(), cpus, affinity(0));
  for (Hardware::Processor& cpu : hardware.cpus) cpu.clock_mhz = measured_clock(cpu.id);
  return hardware;
}

Hardware load_hardware(const std::string& file, const CpuSet& cpus) {
  // hwloc's own parser, which serves where its libxml2 plugin is not installed, is less forgiving.
  std::string xml = as_plain_utf8(read_file(file, 256 * kMiB), file);
  std::ranges::replace(xml, '\r', '\n');
  xml = trim(xml);
  const Topology topology = new_topology();
  if (hwloc_topology_set_xmlbuffer(topology.get(), xml.c_str(), static_cast<int>(xml.size() + 1)) !=
          0 ||
      hwloc_topology_load(topology.get()) != 0) {
    throw Error("{} is not an hwloc topology; lstopo --of xml writes one", file);
  }
  Hardware hardware = describe(topology.get(), cpus, CpuSet::range(0, kMaxId));
  hardware.described = true;
  return hardware;
}

}  // namespace psched::kernel
