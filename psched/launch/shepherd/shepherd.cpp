#include "psched/launch/shepherd/shepherd.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "config/error.h"
#include "config/settings.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/common/batch_job.h"
#include "psched/launch/common/usage.h"
#include "psched/launch/common/warn.h"
#include "psched/launch/mpi/adapt_port.h"
#include "psched/launch/mpi/lone_pmi_port.h"
#include "psched/launch/mpi/pmi_port.h"
#include "psched/launch/mpi/pmix_port.h"
#include "psched/launch/shepherd/pe_environment.h"
#include "psched/launch/shepherd/pe_starter.h"
#include "psched/launch/shepherd/pe_tracker.h"
#include "psched/launch/shepherd/relay.h"

namespace psched::launch {
namespace {

constexpr Duration kTick = std::chrono::milliseconds(10);

class Orders {
 public:
  explicit Orders(kernel::Descriptor socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  // Waits for more. False once aprun is dead.
  bool read_more() {
    std::array<char, 16384> block{};
    const ssize_t got = read(fd(), block.data(), block.size());
    if (got > 0) unread_.append(block.data(), got);
    return got > 0;
  }
  std::optional<protocol::FromDaemon> take() {
    const std::size_t end = unread_.find('\n');
    if (end == std::string::npos) return std::nullopt;
    const std::string line = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    return protocol::decode_reply(line);
  }
  template <class Message>
  std::optional<Message> await() {
    do {
      while (auto order = take()) {
        if (auto* wanted = std::get_if<Message>(&*order)) return std::move(*wanted);
      }
    } while (read_more());
    return std::nullopt;
  }

 private:
  kernel::Descriptor socket_;
  std::string unread_;
};

// Our descendants, short of the steps: each step's own aprun and shepherd pass signals on.
std::vector<pid_t> processes_outside_steps() {
  const kernel::ChildFinder finder;
  std::vector<pid_t> found{getpid()};
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const pid_t child : finder.children_of(found[next])) {
      const auto stat = kernel::stat_process(child);
      if (stat && stat->name != kernel::kShepherdName) found.push_back(child);
    }
  }
  found.erase(found.begin());
  return found;
}

class Shepherd {
 public:
  Shepherd(const Plan& plan, Apid apid, const protocol::Start& start, Orders& orders, int reports,
           const LineMerger* merger)
      : plan_(plan),
        name_(fmt::format("psched-{}-{}", number(apid), getpid())),
        first_width_(static_cast<unsigned>(start.places.size())),
        orders_(orders),
        reports_(reports),
        starter_(plan, start, reports, merger),
        tracker_(start.grace.value_or(std::chrono::seconds(Settings{}.kill_grace_seconds)),
                 plan.line.patience),
        pmi_(name_, plan.appnums(), [this](const MpiEvent& event) { tracker_.note(event); }),
        pmix_(
            plan.scratch, plan.is_lone(), [this](const MpiEvent& event) { note_mpi_event(event); },
            [reports] { send_report(reports, {Report::needs_scratch}); }) {}

  // Returns when whatever is left is to be killed.
  void run() {
    start_application();
    while (!done_) {
      handle_orders();
      Poller poller;
      poller.watch(orders_.fd(), [this] { done_ = !orders_.read_more(); });
      pmi_.watch(poller);
      if (lone_pmi_) lone_pmi_->watch(poller);
      pmix_.watch(poller);
      if (adapt_) adapt_->watch(poller);
      poller.watch(signals_.fd(), [this] { handle_signals(); });
      poller.watch(own_signals_.fd(), [this] { note_own_signals(); });
      if (tracker_.is_ending()) poller.wake_within(kTick);
      poller.wait();
      if (tracker_.is_ending()) advance_shutdown();
      for (const Report& report : tracker_.take_reports()) send_report(reports_, report);
    }
  }

 private:
  void start_application() {
    std::vector<unsigned> sizes;
    for (const gang::Part& part : plan_.line.request.parts) sizes.push_back(part.pes);
    if (plan_.line.spawn) sizes = {first_width_};
    if (plan_.line.request.least_pes > 0) {
      const auto settled = [this](unsigned width) {
        send_report(reports_, {Report::adapted, 0, static_cast<int>(width)});
      };
      adapt_.emplace(first_width_, plan_.line.request.pes(), plan_.line.spawn,
                     AdaptPort::Callbacks{[this](Resizer::Pes pes) { add_pes(pes); }, settled});
    }
    if (plan_.is_lone() && plan_.line.offers_mpi)
      lone_pmi_.emplace(name_, [this](const MpiEvent& event) { note_mpi_event(event); });
    // Whoever has signalled the session so far has missed the PEs.
    note_own_signals();
    senders_.clear();
    start_world(0, sizes, first_width_);
    // A writer into our standard input should learn when PE 0 has stopped reading.
    dup2(kernel::Descriptor::open("/dev/null", O_RDONLY).get(), STDIN_FILENO);
    for (const int input : plan_.inputs) close(input);
  }

  void add_pes(Resizer::Pes pes) {
    if (!tracker_.is_ending()) start_world(pes.first, {pes.end - pes.first}, 0);
  }

  void start_world(unsigned first_pe, const std::vector<unsigned>& sizes, unsigned at_work) {
    if (plan_.line.offers_mpi) pmix_.begin_world(fmt::format("{}-{}", name_, worlds_++), sizes);
    const unsigned size = std::accumulate(sizes.begin(), sizes.end(), 0U);
    for (unsigned rank = 0; rank < size; ++rank) {
      const unsigned pe = first_pe + rank;
      // Every PE is offered both protocols, since nothing tells which MPI library it will load, and
      // one that finds neither silently runs as a world of one.
      Wiring wiring;
      if (plan_.line.offers_mpi) {
        if (lone_pmi_) lone_pmi_->wire(wiring);
        if (!plan_.line.spawn && !lone_pmi_) pmi_.wire(rank, wiring);
        pmix_.wire(rank, wiring);
      }
      if (adapt_) adapt_->wire(pe, at_work, wiring);
      tracker_.add(pe, starter_.fork_pe(pe, wiring));
    }
  }

  // A driver outlives a program that aborts, so for a lone PE that counts only if it ends likewise.
  void note_mpi_event(const MpiEvent& event) {
    if (!plan_.is_lone()) return tracker_.note(event);
    if (event.kind == MpiEvent::aborted) lone_abort_ = event;
  }

  void handle_orders() {
    while (const auto order = orders_.take()) {
      if (const auto* forward = std::get_if<protocol::Forward>(&*order))
        signal_pes(forward->signal);
      const auto* adapt = std::get_if<protocol::Adapt>(&*order);
      if (!adapt_ || adapt == nullptr || adapt->places.empty()) continue;
      starter_.move_to(adapt->places);
      adapt_->want(static_cast<unsigned>(adapt->places.size()));
    }
  }

  void handle_signals() {
    while (const auto signal = signals_.next()) {
      if (signal->ssi_signo == SIGCHLD) {
        reap();
      } else if (signal->ssi_code == SI_QUEUE) {
        forward_signal(Relay::unpack(signal->ssi_int));
      }
    }
  }

  void note_own_signals() {
    while (const auto signal = own_signals_.next()) {
      const auto sender = static_cast<pid_t>(signal->ssi_pid);
      if (sender != getpid()) senders_[static_cast<int>(signal->ssi_signo)] = sender;
    }
  }

  void forward_signal(const Relay& relay) {
    note_own_signals();
    const auto own = senders_.find(relay.signal);
    if (own == senders_.end() || own->second != relay.sender) return signal_pes(relay.signal);
    senders_.erase(own);
    if (relay.signal == SIGTERM) tracker_.note_sigterm();
    for (const pid_t pid : recipients_of(relay.signal)) {
      const auto process = kernel::Process::open(pid);
      if (process && getsid(pid) != getsid(0)) process->signal(relay.signal);
    }
  }

  // Those that get it even if they have left the process group. SIGTERM is their only warning.
  std::vector<pid_t> recipients_of(int signal) const {
    if (signal == SIGKILL) return kernel::descendants(getpid());
    return signal == SIGTERM ? processes_outside_steps() : tracker_.alive();
  }

  // The whole process group gets it, as from a terminal.
  void signal_pes(int signal) {
    if (signal == SIGTERM) tracker_.note_sigterm();
    const pid_t group = getpid();
    std::set<pid_t> singly;
    for (const pid_t pid : recipients_of(signal)) {
      if (signal == SIGKILL || getpgid(pid) != group) singly.insert(pid);
    }
    // Sent to the group, these two would hit us too.
    if (signal == SIGSTOP) {
      for (const pid_t pid : kernel::descendants(group)) {
        if (getpgid(pid) == group) singly.insert(pid);
      }
    } else if (signal != SIGKILL) {
      killpg(group, signal);
    }
    for (const pid_t pid : singly) {
      if (const auto process = kernel::Process::open(pid)) process->signal(signal);
    }
  }

  void reap() {
    int status = 0;
    rusage usage{};
    pid_t pid = 0;
    while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
      if (pid == pmix_.server()) {
        server_ended_ = true;
        if (!tracker_.all_gone() && !WIFSIGNALED(status)) throw Error("the PMIx server has failed");
      }
      const std::optional<unsigned> rank = tracker_.rank_of(pid);
      if (!rank) continue;
      // Whether it finalized or aborted decides what its exit means, so read that first.
      pmi_.drain(*rank);
      pmix_.drain();
      if (lone_abort_ && WIFEXITED(status) && WEXITSTATUS(status) == (lone_abort_->code & 0xff))
        tracker_.note(*lone_abort_);
      tracker_.note_exit(*rank, status, Usage::of(usage).cpu_time());
    }
    if (pid < 0) done_ = true;
  }

  void advance_shutdown() {
    // A rank that has outlived its wrapper may still need the server.
    if (tracker_.all_gone() && pmix_.server() != 0 && !server_ended_ &&
        kernel::own_children().size() == 1)
      kill(pmix_.server(), SIGKILL);
    switch (tracker_.advance(time_run())) {
      case PeTracker::Step::terminate:
        signal_pes(SIGTERM);
        break;
      case PeTracker::Step::kill:
        if (!kill_all_but_core_dumps()) done_ = true;
        break;
      case PeTracker::Step::wait:
        break;
    }
  }

  // False, and it kills none, unless one is dumping core.
  static bool kill_all_but_core_dumps() {
    std::vector<pid_t> others = kernel::descendants(getpid());
    if (std::erase_if(others, kernel::is_dumping_core) == 0) return false;
    for (const pid_t pid : others) {
      const auto process = kernel::Process::open(pid);
      if (process && !kernel::is_dumping_core(pid)) process->signal(SIGKILL);
    }
    return true;
  }

  // Since the last call. A long gap means that we were frozen. Under the signals back end only the
  // PEs are stopped; time then passes slowly, since they may also be stopped for good.
  Duration time_run() {
    const Time now = kernel::now();
    const Duration gap = std::min(now - std::exchange(last_tick_, now).value_or(now), 2 * kTick);
    const std::vector<pid_t> pes = tracker_.all_gone() ? kernel::own_children() : tracker_.alive();
    const auto first = pes.empty() ? std::nullopt : kernel::stat_process(pes.front());
    return first && first->state == 'T' ? gap / 8 : gap;
  }

  const Plan& plan_;
  std::string name_;
  unsigned first_width_;
  unsigned worlds_ = 0;
  Orders& orders_;
  int reports_;
  kernel::SignalQueue signals_{{SIGCHLD, protocol::relay_signal()}};
  // Those that aprun forwards. They do nothing to us, but show who has signalled the session.
  kernel::SignalQueue own_signals_{
      {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGUSR1, SIGUSR2, SIGURG, SIGWINCH}};
  std::map<int, pid_t> senders_;  // By signal, until aprun's copy of it comes.
  PeStarter starter_;
  PeTracker tracker_;
  PmiPort pmi_;
  std::optional<LonePmiPort> lone_pmi_;
  PmixPort pmix_;
  std::optional<AdaptPort> adapt_;
  std::optional<MpiEvent> lone_abort_;
  std::optional<Time> last_tick_;
  bool server_ended_ = false;
  bool done_ = false;
};

}  // namespace

void become_shepherd(const Plan& plan, kernel::Descriptor orders, kernel::Descriptor reports,
                     const LineMerger* merger) {
  kernel::block_all_signals();
  kernel::set_process_name(kernel::kShepherdName);
  // pkill -f aprun must not pass for a signal to the whole session.
  if (in_batch_job()) kernel::set_command_line(kernel::kShepherdName);
  kernel::adopt_orphans(true);
  send_report(reports.get(), {Report::ready});
  int status = 0;
  try {
    Orders from_aprun(std::move(orders));
    const auto posted = from_aprun.await<protocol::Posted>();
    const auto start = from_aprun.await<protocol::Start>();
    if (posted && start) {
      prepare_environment(plan, posted->apid, *start);
      Shepherd(plan, posted->apid, *start, from_aprun, reports.get(), merger).run();
    }
  } catch (const std::exception& error) {
    warn(error.what());
    status = 1;
  }
  kernel::kill_children();
  _exit(status);
}

}  // namespace psched::launch
