#include "migrate/mover.h"

#include <tbb/parallel_for_each.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "config/error.h"
#include "kernel_iface/pages.h"
#include "migrate/pins.h"

namespace psched::migrate {
namespace {

// The most that one system call is asked to move, and so how soon a move can be abandoned.
constexpr Bytes kStep = 16 * kMiB;

// One process's pages, and the PE that they follow.
struct Process {
  pid_t pid = 0;
  unsigned pe = 0;
  std::vector<kernel::Mapping> mappings;
};

struct Step {
  pid_t pid = 0;
  kernel::AddressRange range;
  Bytes page_size = 0;
  std::optional<NumaId> from;
  NumaId to = 0;
  Bytes expected = 0;
};

// The shepherd, an orphan or a spare rank belongs with the PE whose CPUs it runs on.
unsigned pe_of(const kernel::Member& member, const gang::Places& places) {
  if (member.pe && *member.pe < places.size()) return *member.pe;
  const CpuSet cpus = kernel::affinity(member.stat.id.pid);
  const auto found = std::ranges::find_if(
      places, [&](const gang::Place& place) { return cpus.intersects(CpuSet::of(place.cpus)); });
  return found == places.end() ? 0 : static_cast<unsigned>(found - places.begin());
}

std::vector<Process> processes_of(const kernel::Apteam& team, const std::vector<pid_t>& pes,
                                  const gang::Places& places) {
  std::vector<Process> processes;
  for (const kernel::Member& member : team.members(pes)) {
    // What the shepherd has, it shares with aprun, which stays where it is.
    if (team.record().is_shepherd(member.stat.id)) continue;
    processes.push_back({.pid = member.stat.id.pid, .pe = pe_of(member, places)});
  }
  return processes;
}

void survey(Process& process) { process.mappings = kernel::survey_pages(process.pid); }

MemoryLocation tally(std::span<const Process> processes, const gang::Places& places) {
  MemoryLocation found;
  const NumaSet all = gang::numa_of(places);
  for (const Process& process : processes) {
    for (const kernel::Mapping& mapping : process.mappings) {
      const NumaSet home = mapping.shared ? all : NumaSet{places[process.pe].numa};
      const Bytes remote = mapping.resident - mapping.resident_on(home);
      found.total += mapping.resident;
      found.remote += remote;
      for (const auto& [node, size] : mapping.on_node) {
        found.on_node[node] += std::min(size, mapping.resident);
        if (remote > 0 && !home.contains(node)) found.remote_on.insert(node);
      }
    }
  }
  return found;
}

// Naming each page of a vast, nearly empty reservation would take longer than any copy.
bool is_sparse(const kernel::Mapping& mapping) {
  return mapping.range.size() > kGiB && mapping.range.size() / 64 > mapping.resident;
}

void add_steps(pid_t pid, const kernel::Mapping& mapping, std::optional<NumaId> from, NumaId to,
               std::vector<Step>& steps) {
  const Bytes amount =
      from ? mapping.resident_on({*from}) : mapping.resident - mapping.resident_on({to});
  if (amount == 0 || is_sparse(mapping)) return;
  const double density = static_cast<double>(amount) / static_cast<double>(mapping.range.size());
  const Bytes stride = std::max(kStep, mapping.page_size);
  for (std::uintptr_t at = mapping.range.begin; at < mapping.range.end;) {
    const kernel::AddressRange range{at, std::min(mapping.range.end, (at / stride + 1) * stride)};
    steps.push_back({pid, range, mapping.page_size, from, to,
                     static_cast<Bytes>(density * static_cast<double>(range.size()))});
    at = range.end;
  }
}

// The nodes that PEs leave, each before any that sends pages to it: in 0 to 1 and 1 to 2, node 1
// is emptied first, or node 0's shared pages would travel on with it. Nodes that only trade PEs
// among themselves are left out, and keep their shared pages.
std::vector<NumaId> vacating_order(const Relocation& relocation) {
  std::map<NumaId, NumaSet> pending;
  for (std::size_t pe = 0; pe < relocation.to.size(); ++pe) {
    const NumaId from = relocation.from[pe].numa;
    if (from != relocation.to[pe].numa) pending[from].insert(relocation.to[pe].numa);
  }
  std::vector<NumaId> order;
  const auto can_go = [&](const auto& source) {
    return std::ranges::none_of(source.second, [&](NumaId to) { return pending.contains(to); });
  };
  for (auto next = std::ranges::find_if(pending, can_go); next != pending.end();
       next = std::ranges::find_if(pending, can_go)) {
    order.push_back(next->first);
    pending.erase(next);
  }
  return order;
}

class PageMover {
 public:
  PageMover(const kernel::Apteam& team, const Relocation& relocation, Progress& progress)
      : relocation_(relocation),
        progress_(progress),
        processes_(processes_of(team, relocation.pes, relocation.to)) {}

  Outcome run() {
    const MemoryLocation before = look();
    progress_.total = before.remote;
    move_private_pages();
    for (const NumaId node : vacating_order(relocation_)) move_shared_pages(node);
    MemoryLocation after = look();
    if (after.remote > 0 && failure_ == 0) {
      sweep();
      after = look();
    }
    return {.arrived = true,
            .moved = before.remote - std::min(before.remote, after.remote),
            .after = after,
            .trouble = after.remote > 0 ? trouble() : ""};
  }

 private:
  NumaId target_of(const Process& process) const { return relocation_.to[process.pe].numa; }

  MemoryLocation look() {
    tbb::parallel_for_each(processes_, survey);
    return tally(processes_, relocation_.to);
  }

  void take(const std::vector<Step>& steps) {
    tbb::parallel_for_each(steps, [&](const Step& step) {
      if (progress_.abandoned) return;
      const int failure =
          kernel::move_range(step.pid, step.range, step.page_size, step.from, step.to);
      note(failure);
      if (failure == 0) progress_.moved += step.expected;
    });
  }

  void move_private_pages() {
    std::vector<Step> steps;
    for (const Process& process : processes_) {
      for (const kernel::Mapping& mapping : process.mappings) {
        if (!mapping.shared)
          add_steps(process.pid, mapping, std::nullopt, target_of(process), steps);
      }
    }
    take(steps);
  }

  // A shared page follows the PE that lived where it lies. Processes take turns, so that no two
  // pull at the same page.
  void move_shared_pages(NumaId from) {
    std::optional<NumaId> heir;
    for (const bool lived_there : {true, false}) {
      for (const Process& process : processes_) {
        if ((relocation_.from[process.pe].numa == from) != lived_there) continue;
        if (lived_there) heir = target_of(process);
        std::vector<Step> steps;
        for (const kernel::Mapping& mapping : process.mappings) {
          if (mapping.shared && heir && heir != from) {
            add_steps(process.pid, mapping, from, *heir, steps);
          }
        }
        take(steps);
      }
      // Where a PE stays, so do the pages that only the others map.
      if (stays_on(from)) return;
    }
  }

  bool stays_on(NumaId node) const {
    for (std::size_t pe = 0; pe < relocation_.to.size(); ++pe) {
      if (relocation_.from[pe].numa == node && relocation_.to[pe].numa == node) return true;
    }
    return false;
  }

  // For what the steps cannot name: sparse mappings, shared pages that were remote already, and
  // pages that NUMA balancing hides from move_pages on some kernels.
  void sweep() {
    for (const Process& process : processes_) {
      const MemoryLocation left = tally({&process, 1}, relocation_.to);
      if (left.remote == 0 || progress_.abandoned) continue;
      note(kernel::move_process(process.pid, left.remote_on, target_of(process)));
    }
  }

  // A process that has ended has no pages left to move.
  void note(int failure) {
    if (failure != 0 && failure != ESRCH && failure != EINVAL) failure_ = failure;
  }

  std::string trouble() const {
    if (failure_ == ENOMEM) return "the target node is full";
    if (failure_ != 0) return std::generic_category().message(failure_);
    if (progress_.abandoned) return "the move was cut short";
    return geteuid() == 0 ? "the kernel would not move them" : "only root can move shared pages";
  }

  const Relocation& relocation_;
  Progress& progress_;
  std::vector<Process> processes_;
  std::atomic<int> failure_ = 0;
};

// Only a change of cpuset.mems can change another process's MPOL_BIND policy.
void rebind_memory(const kernel::Apteam& team, const Relocation& relocation) {
  try {
    if (!team.can_be_confined()) {
      throw Error("-ss binds its memory, which only a cpuset could change");
    }
    team.confine(gang::numa_of(relocation.to));
  } catch (const std::exception&) {
    repin(team, relocation.to, relocation.from, relocation.tolerated);
    throw;
  }
}

}  // namespace

bool Relocation::changes_numa() const {
  return !std::ranges::equal(from, to, {}, &gang::Place::numa, &gang::Place::numa);
}

double MemoryLocation::local_share() const {
  return total == 0 ? 1 : 1 - static_cast<double>(remote) / static_cast<double>(total);
}

Outcome carry_out(const kernel::Apteam& team, const Relocation& relocation, Progress& progress) {
  try {
    repin(team, relocation.from, relocation.to, relocation.tolerated);
    if (relocation.strict_memory && relocation.changes_numa()) rebind_memory(team, relocation);
  } catch (const std::exception& error) {
    return {.trouble = error.what()};
  }
  if (!relocation.changes_numa()) return {.arrived = true};
  return PageMover(team, relocation, progress).run();
}

MemoryLocation locate_memory(const kernel::Apteam& team, const std::vector<pid_t>& pes,
                             const gang::Places& places) {
  std::vector<Process> processes = processes_of(team, pes, places);
  std::ranges::for_each(processes, survey);
  return tally(processes, places);
}

}  // namespace psched::migrate
