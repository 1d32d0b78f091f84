// One application as the control thread knows it: its entry on the roll, and what only lives as
// long as this daemon does.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "migrate/mover.h"
#include "psched/daemon/client.h"
#include "psched/daemon/gauges.h"
#include "psched/daemon/roll.h"

namespace psched::daemon {

enum class Phase : unsigned char {
  posted,
  joining,   // It has places, and its apteam is being made.
  launched,  // It is in the slicer's hands.
  adrift,    // Adopted, but on CPUs that this daemon does not schedule. It runs on unsliced.
  ending,    // Off the lists; its last processes are being killed.
  ended,     // Nothing is left, but aprun has yet to say how it went.
};

// A process whose end matters to an application.
struct Lifeline {
  Lifeline(Loop& loop, kernel::Process watched)
      : process(std::move(watched)), watch(loop, process.fd()) {}

  kernel::Process process;
  Watch watch;
};

struct Application {
  Application(Loop& loop, Entry first)
      : entry(std::move(first)), kill_timer(loop), reprieve(loop), join_timer(loop) {}

  Apid apid() const { return entry.posting.apid; }
  UserId uid() const { return entry.posting.uid; }
  const gang::Request& request() const { return entry.posting.request; }
  bool alive() const { return phase < Phase::ending; }
  bool scheduled() const { return phase <= Phase::launched; }
  std::string command() const { return entry.programs.at(0); }
  // -m, by PE.
  std::vector<Bytes> claims() const;
  Duration in_slices(Time now) const { return gang ? gang->in_slices(now) : entry.in_slices; }
  void tell(const protocol::FromDaemon& event) const;

  Entry entry;
  Phase phase = Phase::posted;
  GangPtr gang;
  // aprun's, or each task's of a Slurm step.
  std::vector<std::weak_ptr<Client>> clients;
  std::optional<Lifeline> aprun;
  std::list<Lifeline> roots;

  bool awaits_shepherd = false;
  bool start_sent = false;
  bool waits_for_job = false;
  bool asleep = false;
  unsigned width = 0;  // The PEs that a malleable one last said were at work.
  MemoryReading memory;
  Duration cpu_time{};

  // While it moves.
  gang::Places bound_for;
  std::shared_ptr<migrate::Progress> move;
  bool signalled_in_move = false;

  // Why it has been sent SIGTERM, and the time until SIGKILL.
  std::string sentence;
  Timer kill_timer;
  // While it is pending, a suspended application runs, to handle a signal that should end it.
  Timer reprieve;
  bool reprieved = false;

  WallTime left_lists;
  std::optional<protocol::Finished> report;
  ClientPtr awaits_end;

  DescriptorBudget::Lease descriptors;
  Timer join_timer;
  // Of the children that aprun had reaped when the shepherd joined.
  std::optional<Duration> reaped_cpu_time;
  // Slices that it has had out of turn while another had its CPUs to itself.
  unsigned slices_while_displaced = 0;
  bool rebinding = false;
  std::vector<Task> after_next_rebind;
};

}  // namespace psched::daemon
