#include "psched/launch/aprun/launcher.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <memory>
#include <set>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/aprun/daemon_link.h"
#include "psched/launch/aprun/dry_run.h"
#include "psched/launch/aprun/outcome.h"
#include "psched/launch/aprun/planning.h"
#include "psched/launch/aprun/shepherd_link.h"
#include "psched/launch/aprun/slurm_notices.h"
#include "psched/launch/aprun/step_clock.h"
#include "psched/launch/aprun/stop_request.h"
#include "psched/launch/aprun/terminal.h"
#include "psched/launch/common/batch_job.h"
#include "psched/launch/common/usage.h"
#include "psched/launch/common/warn.h"

namespace psched::launch {
namespace {

// When a thousand PEs fail alike, the first few messages are enough.
constexpr unsigned kMostFailuresPrinted = 4;
// For a batch system to get through the processes of a session, signalling each.
constexpr Duration kSessionSignalTime = std::chrono::milliseconds(100);

kernel::SignalQueue watch_signals() {
  return kernel::SignalQueue({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGUSR1, SIGUSR2, SIGURG,
                              SIGWINCH, SIGCONT, SIGTTIN, SIGTTOU, SIGPIPE,
                              protocol::relay_signal()});
}

protocol::Post post_or_step(const CommandLine& line, const Sponsor& sponsor) {
  protocol::Post post = post_for(line);
  post.may_be_step = !sponsor.listing;
  post.listing = sponsor.listing;
  post.step = sponsor.step;
  // As for a batch job, whose program is only an interpreter.
  if (post.listing) post.programs.front() = post.listing->options.name;
  return post;
}

std::vector<protocol::OutputId> output_files() {
  std::vector<protocol::OutputId> files;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    std::error_code unknown;
    const auto path =
        std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", stream), unknown);
    if (std::filesystem::is_regular_file(path, unknown))
      files.push_back(protocol::output_id(path.string()));
  }
  return files;
}

class Launcher {
 public:
  Launcher(const Plan& plan, const protocol::RunDirectory& directory, const Sponsor& sponsor)
      : plan_(plan),
        line_(plan.line),
        sponsor_(sponsor),
        daemon_(directory, post_or_step(plan.line, sponsor), sponsor.placed,
                [this](const protocol::FromDaemon& message) {
                  std::visit([this](const auto& each) { this->handle(each); }, message);
                }) {}

  int run() {
    while (!shepherd_ending() && !withdrawn_ && !left_by_) {
      Poller poller;
      daemon_.watch(poller);
      poller.watch(signals_.fd(), [this] { handle_signals(); });
      poller.watch(stop_request_.fd(), [this] { stop(); });
      if (!delayed_.empty()) poller.wake_within(delayed_.front().due - kernel::now());
      if (step_clock_) step_clock_->watch(poller);
      if (terminal_) terminal_->watch(poller);
      if (shepherd_)
        shepherd_->watch(poller, [this](const Report& report) { handle_report(report); });
      poller.wait();
      if (is_stored()) follow_stop();
      forward_delayed();
      if (step_clock_) enforce_step_time();
      if (was_killed_at_fork()) fork_shepherd({});
      if (terminal_) terminal_->lend_if_wanted();
      if (!shepherd_ending()) daemon_.retry();
    }
    const bool image_stays = is_stored() && !withdrawn_ && (left_by_ || sponsor_.placed);
    return image_stays ? leave() : finish();
  }

 private:
  struct Delayed {
    Relay relay;
    Time due;
  };

  std::optional<int> shepherd_ending() const {
    return shepherd_ ? shepherd_->ending() : std::nullopt;
  }

  bool is_stored() const { return shepherd_ && shepherd_->is_stored(); }

  void fork_shepherd(const protocol::Placed& groups) {
    forked_into_cgroup_ = !groups.unified_group.empty();
    std::vector<int> ours = sponsor_.private_descriptors;
    ours.push_back(daemon_.fd());
    shepherd_.emplace(plan_, groups, merger_.get(), ours);
  }

  void offer_shepherd() {
    daemon_.tell_shepherd({shepherd_->pid(), shepherd_->links(),
                           sponsor_.placed ? output_files() : std::vector<protocol::OutputId>(),
                           line_.quiet});
  }

  // cgroup.kill takes in children that are just being born. The daemon can still move another.
  bool was_killed_at_fork() const {
    return forked_into_cgroup_ && !shepherd_ready_ && shepherd_ending() && !withdrawn_;
  }

  // From the daemon.

  void handle(const protocol::Posted& posted) { apid_ = posted.apid; }

  void handle(const protocol::Waiting& waiting) {
    if (!start_) explain_wait(waiting.sentence);
  }

  void handle(const protocol::Placed& groups) {
    if (shepherd_ready_) offer_shepherd();
    if (shepherd_ || withdrawn_) return;
    if (line_.whole_lines) merger_ = std::make_unique<LineMerger>(line_.request.pes());
    fork_shepherd(groups);
  }

  void handle(const protocol::StepPlaced& step) {
    apid_ = step.apid;
    step_number_ = step.number;
    if (step.number && line_.role == Role::tasks)
      setenv("SLURM_STEP_ID", std::to_string(*step.number).c_str(), 1);
    handle(protocol::Placed{});
    if (step.is_guest && shepherd_) daemon_.join_step({apid_, shepherd_->pid()});
    protocol::Start start = step.start;
    start.grace = step.grace;
    handle(start);
    if (start_ && line_.request.time) step_clock_.emplace(*line_.request.time, step.grace);
  }

  void enforce_step_time() {
    const std::optional<int> signal = step_clock_->advance();
    if (!signal || shepherd_ending()) return;
    if (signal == SIGTERM) {
      handle(protocol::Notice{
          .text = "it has used its --time of " + format_duration(line_.request.time.value()),
          .urgent = true,
          .outgrown = protocol::Outgrown::time});
    }
    shepherd_->relay({*signal});
  }

  void handle(const protocol::Start& start) {
    if (withdrawn_ || !shepherd_ || shepherd_ending()) return;
    sponsor_.before_start(apid_);
    start_ = start;
    pids_.resize(line_.request.pes());
    unstarted_ = line_.spawn ? start.places.size() : pids_.size();
    if (line_.debug) kernel::write_all(STDERR_FILENO, describe_places(start.places));
    // Slurm's commands are always quiet, and have the same option.
    const bool speaks = !line_.quiet || line_.role != Role::application;
    if (start.could_ask_for_gpus && speaks && isatty(STDERR_FILENO) == 1)
      warn("it has no GPU; --gpus 1 asks for one, and --gpus 0 silences this");
    if (kernel::Descriptor device{open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK)}) {
      terminal_.emplace(std::move(device), shepherd_->pid(),
                        Terminal::Callbacks{[this](int signal) { signal_own_group(signal); },
                                            [this] { wait_for_terminal(); }});
      other_children_.push_back(terminal_->helper_pid());
    }
    kernel::adopt_orphans(true);
    shepherd_->order(protocol::Posted{apid_});
    shepherd_->order(start);
    if (merger_) merger_->start();
    // A writer into our standard input should learn when PE 0 has stopped reading.
    dup2(kernel::Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
  }

  void handle(const protocol::Notice& notice) {
    if (notice.fatal || notice.urgent || !line_.quiet)
      line_.role == Role::application ? warn(notice.text) : tell_as_slurm(notice, apid_);
    if (notice.fatal && !start_) {
      outcome_.launch_failed();
      withdrawn_ = true;
    }
  }

  void handle(const protocol::Cancelled& cancelled) {
    if (!start_ || is_stored()) withdraw(cancelled.signal);
  }
  void handle(const protocol::Adapt& adapt) {
    if (start_) shepherd_->order(adapt);
  }
  void handle(const auto& /*not for aprun*/) const {}

  void explain_wait(std::string_view reason) {
    if (std::exchange(explained_wait_, true)) return;
    if (sponsor_.on_wait) return sponsor_.on_wait(apid_, std::string(reason));
    if (line_.quiet || isatty(STDERR_FILENO) == 0) return;
    warn(fmt::format("application {} waits: {}", number(apid_), reason));
  }

  void wait_for_terminal() {
    // We are among the PEs of another aprun, which lends the terminal to those that stop for it.
    if (kernel::descends_from(kernel::kShepherdName)) {
      killpg(0, SIGTTIN);
      return;
    }
    if (line_.quiet || std::exchange(explained_terminal_, true)) return;
    warn(fmt::format("application {} waits for the terminal; fg gives it that", number(apid_)));
  }

  // From the shepherd.

  void handle_report(const Report& report) {
    switch (report.kind) {
      case Report::ready:
        shepherd_ready_ = true;
        return offer_shepherd();
      case Report::started:
        pids_.at(report.pe) = report.value;
        if (unstarted_ == 0 || --unstarted_ == 0) daemon_.tell_started(pids_);
        return;
      case Report::cannot_enter:
      case Report::cannot_run:
        return fail_launch(report);
      case Report::failed:
        return note_failure(report);
      case Report::aborted:
        return print_failure(outcome_.aborted(report));
      case Report::unfinalized:
        return print_failure(outcome_.unfinalized(report));
      case Report::adapted:
        return handle_new_width(report.value);
      case Report::needs_scratch:
        janitor_.emplace("apjanitor", 0, std::vector<int>{},
                         [this](int socket) { remove_when_done(socket, plan_.scratch); });
        return other_children_.push_back(janitor_->pid());
      case Report::stopping:
      case Report::restored:
      case Report::ended:
        return;
    }
  }

  // The PEs will come back in a session of their own, which no terminal can be lent to.
  void follow_stop() {
    if (std::exchange(was_stopped_, true)) return;
    if (terminal_) terminal_->take_back();
    terminal_.reset();
    kernel::kill_children(other_children_);
  }

  void handle_new_width(unsigned width) {
    if (line_.spawn && width < pids_.size() && pids_[width] != 0) {
      std::fill(pids_.begin() + width, pids_.end(), 0);
      daemon_.tell_started(pids_);
    }
    daemon_.tell_adapted(width);
  }

  void note_failure(const Report& report) {
    const std::string sentence = outcome_.failed(report, start_->limits);
    // A limit of the site's has no words in Slurm.
    if (line_.role == Role::application || !describe_limits_hit(report, start_->limits).empty()) {
      print_failure(sentence,
                    line_.quiet && speaks_for_itself(report, pids_.size(), start_->limits));
    } else if (line_.role == Role::tasks) {
      print_failure(failure_as_slurm(report));
    }
  }

  void fail_launch(const Report& report) {
    const Segment& segment = line_.segments.at(plan_.appnums().at(report.pe));
    const std::string cause = std::generic_category().message(report.value);
    if (report.kind == Report::cannot_enter) {
      print_failure(fmt::format("cannot work in {}: {}", segment.directory, cause));
    } else {
      // The program was there a moment ago.
      print_failure(fmt::format("cannot run {}: {}{}", segment.argv.front(), cause,
                                report.value == ENOENT ? " (is its interpreter missing?)" : ""));
    }
    outcome_.launch_failed();
    failures_printed_ = kMostFailuresPrinted;
  }

  void print_failure(const std::string& sentence, bool silent = false) {
    if (!silent && failures_printed_++ < kMostFailuresPrinted) warn(sentence);
  }

  // From the kernel.

  void handle_signals() {
    while (const auto info = signals_.next()) {
      const int signal = static_cast<int>(info->ssi_signo);
      if (signal == SIGCONT) {
        resume();
      } else if (signal == SIGTTIN || signal == SIGTTOU) {
        // Another program of our pipeline wants the terminal.
        const bool is_ours = static_cast<pid_t>(info->ssi_pid) == getpid();
        if (!is_ours && terminal_ && terminal_->take_back()) killpg(0, SIGCONT);
      } else if (signal == protocol::relay_signal()) {
        // That is how the daemon signals a step.
        if (start_ && info->ssi_code == SI_QUEUE) shepherd_->relay(Relay::unpack(info->ssi_int));
      } else if (signal != SIGPIPE && !kernel::is_ignored(signal)) {
        received_.insert(signal);
        handle_signal(signal, static_cast<pid_t>(info->ssi_pid), info->ssi_code == SI_USER);
      }
    }
  }

  void handle_signal(int signal, pid_t sender, bool by_kill) {
    if (shepherd_ending() || (by_kill && sender == getpid())) return;
    if (!start_) {
      if (signal != SIGURG && signal != SIGWINCH) withdraw(signal);
    } else if (is_stored() && (signal == SIGINT || signal == SIGQUIT)) {
      daemon_.cancel(signal);
      withdraw(signal);
    } else if (is_stored() && (signal == SIGHUP || signal == SIGTERM)) {
      left_by_ = signal;
    } else if (by_kill && in_batch_job() && (sender == 0 || getsid(sender) != getsid(0))) {
      delayed_.push_back({{signal, sender}, kernel::now() + kSessionSignalTime});
    } else {
      forward({signal});
    }
  }

  void forward_delayed() {
    for (; !delayed_.empty() && delayed_.front().due <= kernel::now(); delayed_.pop_front()) {
      forward(delayed_.front().relay);
    }
  }

  void forward(const Relay& relay) {
    shepherd_->relay(relay);
    daemon_.wake(relay.signal);
  }

  // The terminal has signalled the PEs alone. Without aprun, the script or the pipeline around them
  // would have had the signal too.
  void signal_own_group(int signal) {
    killpg(0, signal);
    if (!kernel::is_ignored(signal)) daemon_.wake(signal);
  }

  void withdraw(int signal) {
    if (std::exchange(withdrawn_, true)) return;
    outcome_.ended_by(signal);
    if (line_.quiet) return;
    warn(fmt::format("the application is withdrawn before its {}: {}", start_ ? "restart" : "start",
                     describe_signal(signal)));
  }

  void stop() {
    if (terminal_) terminal_->take_back();
    daemon_.tell_stopped(true);
    StopRequest::obey();
    resume();
  }

  void resume() {
    if (terminal_) terminal_->resume();
    daemon_.tell_stopped(false);
  }

  // The end.

  // As at a logout or a shutdown. A runner always leaves: nobody is waiting for it.
  int leave() {
    if (!left_by_) return 0;
    warn(fmt::format(
        "application {0} stays checkpointed; psmgr -c 'restart {0}' brings it back as a "
        "detached job, and apkill {0} discards it",
        number(apid_)));
    janitor_.reset();
    kernel::die_of(*left_by_);
  }

  int finish() {
    const int ending = shepherd_ending().value_or(0);
    if (WIFEXITED(ending) && WEXITSTATUS(ending) != 0) outcome_.launch_failed();
    if (WIFSIGNALED(ending) && !withdrawn_) {
      outcome_.ended_by(WTERMSIG(ending));
      kernel::kill_children(other_children_);
    }
    Usage usage = Usage::of_children().since(usage_before_);
    if (shepherd_ && usage.largest_process == 0)
      usage.largest_process = shepherd_->largest_process();
    if (shepherd_) usage.user += shepherd_->restored_cpu_time();
    if (terminal_) {
      terminal_->take_back();
      if (outcome_.status() > 128) terminal_->restore_modes();
      terminal_->drain_signals();
    }
    handle_signals();
    report_end({.status = outcome_.status(),
                .ending = outcome_.ending(),
                .use = {usage.cpu_time(), usage.system, usage.largest_process}});
    terminal_.reset();
    janitor_.reset();

    // The streams of a stored application end only when our links do.
    if (is_stored()) shepherd_.reset();

    // What remains is output, which a reader may hold up for ever.
    unblock_signals();
    if (const int cause = merger_ ? merger_->finish() : 0) {
      warn("cannot write the application's output: " + std::generic_category().message(cause));
      return std::max(outcome_.status(), 1);
    }
    if (start_ && !line_.quiet) print_summary(usage);
    // A shell ends its script at Ctrl-C only if the command died of it.
    if (const auto signal = outcome_.fatal_signal(); signal && received_.contains(*signal)) {
      kernel::die_of(*signal);
    }
    return outcome_.status();
  }

  void report_end(const protocol::Finished& report) {
    using enum protocol::TaskState;
    sponsor_.on_finish(report);
    if (!step_number_) return daemon_.finish(report);
    protocol::TaskState state = report.status == 0 ? completed : failed;
    if (outcome_.fatal_signal()) state = cancelled;
    if (step_clock_ && step_clock_->has_run_out()) state = timed_out;
    daemon_.end_step({apid_, *step_number_, state, report.status, report.use});
  }

  void unblock_signals() const {
    while (signals_.next()) continue;
    sigset_t mask = plan_.signal_mask;
    for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTOU}) sigaddset(&mask, signal);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  }

  void print_summary(const Usage& usage) const {
    kernel::write_all(STDERR_FILENO, outcome_.summary(apid_));
    if (line_.resources_to) kernel::write_all(*line_.resources_to, usage.line(apid_));
  }

  const Plan& plan_;
  const CommandLine& line_;
  const Sponsor& sponsor_;
  const Usage usage_before_ = Usage::of_children();
  // Children that are no part of the application; a shell that execs aprun can leave it some.
  std::vector<pid_t> other_children_ = kernel::own_children();
  const kernel::SignalQueue signals_ = watch_signals();
  const StopRequest stop_request_;
  std::unique_ptr<LineMerger> merger_;
  std::optional<ShepherdLink> shepherd_;
  DaemonLink daemon_;
  std::optional<Terminal> terminal_;
  std::optional<HelperProcess> janitor_;
  std::optional<StepClock> step_clock_;

  Apid apid_ = sponsor_.placed.value_or(Apid{});
  std::optional<unsigned> step_number_;
  bool forked_into_cgroup_ = false;
  bool shepherd_ready_ = false;
  std::optional<protocol::Start> start_;
  std::vector<int> pids_;
  std::size_t unstarted_ = 0;
  bool withdrawn_ = false;      // Before its start.
  bool was_stopped_ = false;    // By a checkpoint.
  std::optional<int> left_by_;  // A signal that came while it was stored.
  std::set<int> received_;      // Signals.
  std::deque<Delayed> delayed_;
  Outcome outcome_;
  unsigned failures_printed_ = 0;
  bool explained_wait_ = false;
  bool explained_terminal_ = false;
};

// Whatever we opened would otherwise be taken for a standard stream.
void fill_closed_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace

int launch(CommandLine line, const Sponsor& sponsor) {
  fill_closed_streams();
  const auto directory = protocol::RunDirectory::find();
  Plan plan = make_plan(std::move(line), directory);
  plan.inputs = sponsor.inputs;
  plan.worker = sponsor.worker;
  // Ignored, it would have the kernel discard our children's statuses.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  // Each PE costs us up to four descriptors.
  const rlimit most{plan.open_files.rlim_max, plan.open_files.rlim_max};
  setrlimit(RLIMIT_NOFILE, &most);
  return Launcher(plan, directory, sponsor).run();
}

}  // namespace psched::launch
