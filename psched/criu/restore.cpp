#include "psched/criu/restore.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "config/error.h"
#include "kernel_iface/pages.h"
#include "kernel_iface/self_process.h"
#include "migrate/pins.h"
#include "psched/criu/daemon_line.h"
#include "psched/criu/keeper.h"
#include "psched/criu/scratch_folder.h"
#include "psched/criu/streams.h"

namespace psched::criu {
namespace {

constexpr int kMillisecondsBetweenReports = 200;

std::vector<kernel::Descriptor> take_streams(kernel::ProcessId holder, std::size_t count) {
  const auto process = kernel::Process::open(holder);
  if (!process) throw Error("its aprun has just gone; try again");
  std::vector<kernel::Descriptor> streams;
  for (std::size_t at = 0; at < count; ++at)
    streams.push_back(process->copy_descriptor(kFirstHeldStream + static_cast<int>(at)));
  return streams;
}

void await_criu(int link, pid_t keeper, Bytes memory) {
  pollfd news{.fd = link, .events = POLLIN};
  while (poll(&news, 1, kMillisecondsBetweenReports) == 0) {
    if (daemon_is_gone()) throw Error("the daemon has gone");
    Bytes resident = 0;
    for (const pid_t pid : kernel::descendants(keeper))
      resident += kernel::stat_process(pid).value_or(kernel::ProcessStat{}).resident;
    tell_daemon({protocol::CheckpointStage::working, resident, memory});
  }
  std::array<char, 4096> text{};
  const ssize_t got = recv(link, text.data(), text.size(), 0);
  if (got <= 0) throw Error("the process that restores it was killed");
  if (const std::string_view said(text.data(), got); said != Keeper::kRestored)
    throw Error("{}", said);
}

// The kernel's clock for the process starts again at zero.
void take_off_cpu_limit(pid_t pid, Duration used) {
  const auto seconds = static_cast<rlim_t>(std::chrono::round<std::chrono::seconds>(used).count());
  rlimit limit{};
  if (prlimit(pid, RLIMIT_CPU, nullptr, &limit) != 0) return;
  for (rlim_t* value : {&limit.rlim_cur, &limit.rlim_max}) {
    if (*value != RLIM_INFINITY) *value = *value > seconds ? *value - seconds : 1;
  }
  prlimit(pid, RLIMIT_CPU, &limit, nullptr);
}

// `ours` has our pids by those that the processes see.
void settle(const Manifest& manifest, const protocol::CheckpointOrder& order,
            const std::map<pid_t, pid_t>& ours) {
  const migrate::CpuMap map = migrate::match_cpus(manifest.places, order.places);
  const NumaSet numa = gang::numa_of(order.places);
  for (const SavedProcess& process : manifest.processes) {
    if (!ours.contains(process.pid)) continue;
    take_off_cpu_limit(ours.at(process.pid), process.cpu_time);
    if (!order.restore.value().bind) continue;
    for (const auto& [thread, cpus] : process.pins) {
      if (!ours.contains(thread)) continue;
      kernel::set_affinity(ours.at(thread),
                           migrate::translate(cpus, map, gang::cpus_of(order.places)));
    }
  }
  // CRIU has filled each process's memory from whichever CPU it was on.
  for (const SavedProcess& process : manifest.processes) {
    if (numa.size() < 2 || !process.pe || !ours.contains(process.pid)) continue;
    const NumaId home = order.places.at(*process.pe).numa;
    NumaSet others = numa;
    others.erase(home);
    if (order.restore.value().bind) kernel::move_process(ours.at(process.pid), others, home);
  }
}

protocol::CheckpointNews news_of(const Manifest& manifest, pid_t keeper,
                                 const std::map<pid_t, pid_t>& ours) {
  const auto our_pid = [&](pid_t own) { return ours.contains(own) ? ours.at(own) : 0; };
  protocol::CheckpointNews news{
      .stage = protocol::CheckpointStage::done,
      .memory = manifest.memory,
      // It stays until the keeper reaps it, however soon it has ended.
      .shepherd = kernel::stat_process(our_pid(manifest.shepherd)).value().id,
      .stays = kernel::stat_process(keeper).value().id};
  for (const pid_t pe : manifest.pes) news.pids.push_back(our_pid(pe));
  return news;
}

}  // namespace

void restore(const protocol::CheckpointOrder& order) {
  const std::string image = fmt::format("{}/{}", order.folder, order.image);
  const Manifest manifest = read_manifest(image);
  if (manifest.owner.uid != order.uid) throw Error("{} is another user's image", image);
  const std::optional<kernel::ProcessId>& holder = order.restore.value().holder;
  std::vector<kernel::Descriptor> held;
  if (holder) held = take_streams(*holder, manifest.streams.size());

  const ScratchFolder scratch;
  auto link = kernel::SocketPair::open(SOCK_SEQPACKET);
  const pid_t keeper = unshare(CLONE_NEWPID) == 0 ? fork() : -1;
  if (keeper < 0) throw_errno("cannot make a pid namespace for it");
  if (keeper == 0) {
    link.ours.close();
    close(protocol::kNewsDescriptor);
    Keeper(order, manifest, std::move(held)).run(image, scratch.path(), std::move(link.theirs));
  }
  link.theirs.close();
  held.clear();
  try {
    await_criu(link.ours.get(), keeper, manifest.memory);
    const std::map<pid_t, pid_t> ours = kernel::threads_beneath(keeper);
    settle(manifest, order, ours);
    tell_daemon(news_of(manifest, keeper, ours));
    if (!await_consent()) throw Error("the daemon has gone");
    kernel::write_all(link.ours.get(), "+");
  } catch (const std::exception&) {
    // Its whole namespace goes with it.
    kill(keeper, SIGKILL);
    throw;
  }
}

}  // namespace psched::criu
