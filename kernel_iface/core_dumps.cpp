#include "kernel_iface/core_dumps.h"

#include <sched.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "kernel_iface/clock.h"
#include "kernel_iface/self_process.h"

namespace psched::kernel {
namespace {

constexpr int kRestPerReview = 100;
constexpr Duration kFirstAllowance = std::chrono::milliseconds(25);
constexpr Duration kMostAllowance = std::chrono::milliseconds(250);
constexpr Duration kShortestRest = std::chrono::milliseconds(2);
constexpr Duration kLongestDump = std::chrono::minutes(30);
constexpr std::size_t kMostMembers = 2048;

// On the group while its members may be stopped, for whoever thaws it if this daemon dies.
// Before Linux 5.7 a cgroup has only root's attributes.
const char* stopped_mark_of(const Cgroup& group) {
  static const bool has_users_attributes =
      getxattr(group.path().c_str(), "user.psched.stopped", nullptr, 0) >= 0 || errno != ENOTSUP;
  return has_users_attributes ? "user.psched.stopped" : "trusted.psched.stopped";
}

void set_policy(pid_t thread, int policy) {
  const sched_param none{};
  sched_setscheduler(thread, policy, &none);
}

// False also if we are out of descriptors.
bool signal_member(ProcessId id, int signal) try {
  const auto process = Process::open(id);
  return process && process->signal(signal);
} catch (const std::system_error&) {
  return false;
}

}  // namespace

CoreDumps::Allowance::Allowance(int parts)
    : parts_(parts), empty_at_(now() - kFirstAllowance * parts) {}

void CoreDumps::Allowance::spend(Duration amount) {
  empty_at_ = std::max(empty_at_, now() - kMostAllowance * parts_) + amount * parts_;
}

bool CoreDumps::Allowance::overdrawn() const { return empty_at_ > now(); }

CoreDumps::CoreDumps(Cgroup group)
    : group_(std::move(group)),
      left_stopped_(getxattr(group_.path().c_str(), stopped_mark_of(group_), nullptr, 0) >= 0) {}

bool CoreDumps::stop_others() {
  if (stopping_) return true;
  if (overhead_.overdrawn()) return false;
  const Duration began = thread_cpu_time();
  std::vector<pid_t> all = group_.members();
  if (all.size() > kMostMembers) all.clear();
  // Parents mostly come first, and so do not see their children stop.
  std::ranges::sort(all);
  std::vector<pid_t> dumping;
  std::ranges::copy_if(all, std::back_inserter(dumping), is_dumping_core);

  stopping_ = !dumping.empty() && admit(dumping, all) &&
              setxattr(group_.path().c_str(), stopped_mark_of(group_), "1", 1, 0) == 0;
  if (stopping_) {
    for (const pid_t pid : all) stop(pid);
    for (const pid_t pid : dumping) demote(members_.at(pid));
    last_review_ = now();
  }
  overhead_.spend(thread_cpu_time() - began);
  return stopping_;
}

bool CoreDumps::admit(const std::vector<pid_t>& dumping, const std::vector<pid_t>& all) {
  if (dumping_.overdrawn()) return std::ranges::includes(admitted_, dumping);
  admitted_ = all;
  admitted_at_ = now();
  return true;
}

CoreDumps::Member& CoreDumps::stop(pid_t pid) {
  Member& member = members_[pid];
  if (const auto stat = stat_process(pid)) {
    member.id = stat->id;
    // One that is stopped already is not ours to continue.
    member.stopped_by_us = !stat->stopped() && signal_member(member.id, SIGSTOP);
  }
  return member;
}

// It then gets only the CPU time that the running gang leaves. Only root could promote it again.
void CoreDumps::demote(Member& member) {
  member.dumping = true;
  member.cpu_time = cpu_time_of(member.id.pid);
  if (geteuid() != 0) return;
  for (const pid_t thread : threads_of(member.id.pid)) {
    if (sched_getscheduler(thread) != SCHED_OTHER) continue;
    set_policy(thread, SCHED_IDLE);
    member.demoted_threads.push_back(thread);
  }
}

std::optional<Duration> CoreDumps::review() {
  const Duration began = thread_cpu_time();
  const Duration since_last = now() - last_review_;
  last_review_ += since_last;
  const std::vector<pid_t> all = group_.members();
  if (all.size() > kMostMembers) return std::nullopt;
  const std::size_t known = members_.size();
  const auto still_dumping =
      std::ranges::count_if(all, [this](pid_t pid) { return review_member(pid); });
  // Something has forked, and others may have come and gone unmeasured.
  if (members_.size() > known) overhead_.spend(std::min(since_last, kShortestRest * 2));

  // The last of the dump may have gone unmeasured with its process.
  if (still_dumping == 0) dumping_.spend(since_last);

  const Duration work = thread_cpu_time() - began;
  overhead_.spend(work);
  if (still_dumping == 0 || overhead_.overdrawn() || now() - admitted_at_ > kLongestDump) {
    return std::nullopt;
  }
  return std::max(kShortestRest, work * kRestPerReview);
}

// Charges what it has run since the last review. True if it is dumping core.
bool CoreDumps::review_member(pid_t pid) {
  Member& member = members_.contains(pid) ? members_.at(pid) : stop(pid);
  const std::optional<Duration> cpu_time = cpu_time_of(pid);
  if (!cpu_time) return false;
  const Duration ran = *cpu_time - std::exchange(member.cpu_time, cpu_time).value_or(*cpu_time);
  if (!member.dumping && ran <= Duration::zero()) return false;

  const bool dumps = is_dumping_core(pid);
  if (dumps && !member.dumping) demote(member);
  if (member.dumping) {
    dumping_.spend(ran);
  } else if (const auto stat = stat_process(pid); stat && stat->resident > 0) {
    // One without memory is exiting, which no freezer would stop.
    overhead_.spend(ran);
  }
  return dumps;
}

void CoreDumps::continue_others() {
  if (!stopping_ && !left_stopped_) return;
  const Duration began = thread_cpu_time();
  if (left_stopped_) {
    for (const pid_t pid : group_.members()) {
      if (const auto stat = stat_process(pid)) members_[pid] = {stat->id, true};
    }
  }
  bool all_continued = true;
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile libstdc++'s reverse view.
  for (auto each = members_.rbegin(); each != members_.rend(); ++each) {
    const Member& member = each->second;
    if (member.stopped_by_us && !signal_member(member.id, SIGCONT)) {
      all_continued = all_continued && errno != EMFILE && errno != ENFILE;
    }
    const auto stat = member.demoted_threads.empty() ? std::nullopt : stat_process(each->first);
    if (!stat || stat->id != member.id) continue;
    for (const pid_t thread : member.demoted_threads) set_policy(thread, SCHED_OTHER);
  }
  members_.clear();
  stopping_ = false;
  left_stopped_ = !all_continued;
  if (all_continued) removexattr(group_.path().c_str(), stopped_mark_of(group_));
  overhead_.spend(thread_cpu_time() - began);
}

}  // namespace psched::kernel
