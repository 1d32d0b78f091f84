#include "psched/criu/survey.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "config/error.h"
#include "config/text.h"
#include "kernel_iface/cgroup.h"
#include "kernel_iface/kernel_text.h"
#include "psched/criu/streams.h"

namespace psched::criu {
namespace {

std::vector<unsigned> numbers_in(std::string_view status, std::string_view key) {
  std::vector<unsigned> numbers;
  for (const std::string_view word : split_blanks(kernel::keyed_line(status, key).value_or("")))
    numbers.push_back(kernel::leading_number<unsigned>(word));
  return numbers;
}

kernel::Identity owner_of(pid_t shepherd, UserId uid) {
  const std::string status = kernel::read_file(fmt::format("/proc/{}/status", shepherd));
  std::vector<gid_t> groups = numbers_in(status, "Groups:");
  groups.insert(groups.begin(), numbers_in(status, "Gid:").at(0));
  return kernel::identity_of(shepherd, uid, std::move(groups));
}

std::optional<unsigned> pe_of(const kernel::ProcessStat& process, const std::vector<int>& pes) {
  for (const kernel::ProcessStat& ancestor : kernel::ancestry(process.id.pid)) {
    const auto found = std::ranges::find(pes, ancestor.id.pid);
    if (found != pes.end()) return found - pes.begin();
  }
  return std::nullopt;
}

void add_process(const kernel::ProcessStat& process, const protocol::CheckpointOrder& order,
                 Survey& survey) {
  const pid_t pid = process.id.pid;
  const std::string status = kernel::read_file(fmt::format("/proc/{}/status", pid));
  if (std::ranges::count(numbers_in(status, "Uid:"), order.uid) != 4)
    throw Error("process {} ({}) runs as another user", pid, printable(process.name));

  SavedProcess saved{kernel::own_pid_of(pid), pe_of(process, order.pids),
                     kernel::cpu_time_of(pid).value_or(Duration())};
  for (const pid_t thread : kernel::threads_of(pid))
    saved.pins[kernel::own_pid_of(thread)] = kernel::affinity(thread);
  survey.manifest.processes.push_back(std::move(saved));
  survey.manifest.memory +=
      (kernel::keyed_number(status, "RssAnon:") + kernel::keyed_number(status, "VmSwap:")) * kKiB;
}

}  // namespace

Survey survey(const protocol::CheckpointOrder& order, const Namespaces& namespaces) {
  const protocol::DumpOrder& dump = order.dump.value();
  const pid_t shepherd = dump.shepherd.pid;
  Survey found{{.owner = owner_of(shepherd, order.uid),
                .directory = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", shepherd)),
                .shepherd = kernel::own_pid_of(shepherd),
                .places = order.places}};
  for (const pid_t pe : order.pids) found.manifest.pes.push_back(kernel::own_pid_of(pe));

  const std::vector<pid_t> listed = kernel::Cgroup(dump.freezer).members();
  const std::set<pid_t> members(listed.begin(), listed.end());
  std::vector<pid_t> tree = kernel::descendants(shepherd);
  tree.insert(tree.begin(), shepherd);
  std::vector<pid_t> living;
  for (const pid_t pid : tree) {
    const auto process = kernel::stat_process(pid);
    if (!process || process->state == 'Z') continue;
    if (!members.contains(pid))
      throw Error("process {} ({}) has left its apteam", pid, printable(process->name));
    namespaces.check_member(*process);
    add_process(*process, order, found);
    living.push_back(pid);
  }
  add_open_files(living, dump.links, found);
  return found;
}

}  // namespace psched::criu
