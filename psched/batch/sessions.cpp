#include "psched/batch/sessions.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "kernel_iface/descriptor.h"
#include "kernel_iface/kernel_text.h"

namespace psched::batch {
namespace {

struct KernelLimit {
  limits::Resource resource;
  decltype(RLIMIT_CPU) number;
  std::string_view title;  // In /proc/PID/limits.
};

constexpr std::array<KernelLimit, 4> kKernelLimits{{
    {limits::Resource::pmppt, RLIMIT_CPU, "Max cpu time"},
    {limits::Resource::mppfile, RLIMIT_FSIZE, "Max file size"},
    {limits::Resource::pmppvmem, RLIMIT_AS, "Max address space"},
    {limits::Resource::core, RLIMIT_CORE, "Max core file size"},
}};

// Each setsid makes a new autogroup, and their numbers are never reused.
std::uint64_t autogroup_of(pid_t pid) {
  constexpr std::string_view kPrefix = "/autogroup-";
  const auto text = kernel::try_read_file(fmt::format("/proc/{}/autogroup", pid)).value_or("");
  if (!text.starts_with(kPrefix)) return 0;
  return kernel::leading_number<std::uint64_t>(std::string_view(text).substr(kPrefix.size()));
}

}  // namespace

pbsif::Session session_of(const kernel::ProcessStat& member) {
  const auto leader = kernel::stat_process(member.session);
  return {.id = member.session,
          .leader_started = leader ? leader->id.started : 0,
          .serial = autogroup_of(member.id.pid)};
}

std::vector<kernel::ProcessStat> all_processes() {
  std::vector<kernel::ProcessStat> processes;
  for (const std::string& name : kernel::list_directory("/proc")) {
    const auto pid = kernel::leading_number<pid_t>(name);
    const auto stat = pid == 0 ? std::nullopt : kernel::stat_process(pid);
    if (stat && stat->state != 'Z') processes.push_back(*stat);
  }
  return processes;
}

bool lives(const pbsif::Session& session, const std::vector<kernel::ProcessStat>& processes) {
  const auto member = std::ranges::find(processes, session.id, &kernel::ProcessStat::session);
  return member != processes.end() && session.continues_as(session_of(*member));
}

bool lower_soft_limits(pid_t pid, const limits::Limits& limits) {
  return std::ranges::all_of(kKernelLimits, [&](const KernelLimit& each) {
    const auto wanted = limits.find(each.resource);
    if (wanted == limits.end()) return true;
    rlimit limit{};
    if (prlimit(pid, each.number, nullptr, &limit) != 0) return false;
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, wanted->second.value);
    return prlimit(pid, each.number, &limit, nullptr) == 0;
  });
}

std::optional<std::uint64_t> soft_limit(pid_t pid, limits::Resource resource) {
  const auto* known = std::ranges::find(kKernelLimits, resource, &KernelLimit::resource);
  if (known == kKernelLimits.end()) return std::nullopt;
  // Anyone may read this file, whereas prlimit takes a capability.
  const auto text = kernel::try_read_file(fmt::format("/proc/{}/limits", pid)).value_or("");
  const std::string_view line = trim(kernel::keyed_line(text, known->title).value_or(""));
  if (line.empty() || line.starts_with("unlimited")) return std::nullopt;
  return kernel::leading_number<std::uint64_t>(line);
}

}  // namespace psched::batch
