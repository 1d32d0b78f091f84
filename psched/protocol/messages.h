// Everything that crosses the daemon's socket. docs/protocol.md has the framing and the order.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "config/parameters.h"
#include "gang/api/request.h"
#include "gang/api/snapshot.h"
#include "psched/protocol/checkpoint.h"
#include "psched/protocol/job_records.h"
#include "psched/protocol/records.h"

// Inside a message: its name on the wire.
#define PSCHED_MESSAGE(name) static constexpr std::string_view kType = name;

namespace psched::protocol {

// Of the documented protocol. New messages and fields do not raise it.
inline constexpr int kVersion = 1;
// The longest request. The widest real one, Started with 65,536 pids, is half of it.
inline constexpr std::size_t kMaxRequestBytes = kMiB;
// These two bound the memory that decoding one takes.
inline constexpr std::size_t kMaxRequestValues = 100'000;
inline constexpr std::uint64_t kMaxRequestIdSpan = 1 << 25;

// Replies. Every request gets one, in order, unless it says otherwise; by default Done or Failure.

struct Done {
  PSCHED_MESSAGE("done")
  std::string text;                   // For the person who asked; often empty.
  std::vector<std::string> warnings;  // For their stderr.
  PSCHED_FIELDS(text, warnings)
};

// `refused`: asking again cannot help. `busy`: it may. `unknown`: no such application, job or
// reservation. `denied`: not for this user.
PSCHED_ENUM(Cause, refused, busy, unknown, denied);

struct Failure {
  PSCHED_MESSAGE("failure")
  Cause cause = Cause::refused;
  std::string text;
  PSCHED_FIELDS(cause, text)
};

// psched's own commands send this ahead of their first request. A daemon of another release refuses
// it and hangs up, so that request is never carried out.
struct Hello {
  PSCHED_MESSAGE("hello")
  std::string release;
  PSCHED_FIELDS(release)
};

// An application's life: what aprun sends.

// One task of a Slurm step. Each sends its own Post, is itself the process that joins the apteam,
// and may hang up after Start. The application is posted when all have come, and ends with the
// last.
struct StepTask {
  std::string step;  // "JOB.STEP"
  unsigned pe = 0;   // Its number among the step's tasks on this host.
  PSCHED_FIELDS(step, pe)
};

// Makes a job of an application that its sender runs and waits for. The job has the apid as its id.
struct Listing {
  JobOptions options;                          // Only its name and its queue count.
  std::map<std::string, std::string> details;  // As in Submit.
  bool is_step = false;  // Its own PEs are its step 0, so the steps inside it count from 1.
  PSCHED_FIELDS(options, details, is_step)
};

// Asks for a numbered step of a job, as srun does. The sender need not be inside the job. Reply:
// StepPlaced, after Waiting if other steps have the CPUs.
struct StepRequest {
  Apid job{};  // Or the own number of an array's task. An array's id stands for its last task.
  std::string name;
  bool whole = true;     // It takes all the job's CPUs, however few its PEs need.
  bool overlap = false;  // It shares its CPUs with other steps, and waits for none.
  Bytes memory = 0;      // A limit on its processes together; zero for the job's alone.
  PSCHED_FIELDS(job, name, whole, overlap, memory)
};

// The GPUs that Slurm or PBS has given the sender's job, as its variables list them. That can only
// narrow what the sender gets.
struct JobGpus {
  std::string visible;    // CUDA_VISIBLE_DEVICES
  std::string host_wide;  // SLURM_STEP_GPUS or SLURM_JOB_GPUS
  PSCHED_FIELDS(visible, host_wide)
};

// Reply: Posted. Then come the events below, on the same connection. Hanging up ends nothing:
// the application dies with the process that posted it.
struct Post {
  PSCHED_MESSAGE("post")
  gang::Request request;
  std::vector<std::string> programs;  // One base name for each part.
  unsigned subject = 0;               // As in gang::Posting.
  // Its OpenMP runtime binds threads to the CPUs that it saw at start-up, also after a move.
  bool pins_itself = false;
  std::optional<Duration> cpu_time;  // -t
  std::optional<Bytes> core_size;    // -c core=
  std::optional<StepTask> task;
  gang::Coupling coupling = gang::Coupling::measured;  // --gang
  bool may_be_step = false;                  // Inside an application, it would run as a step.
  std::optional<Duration> checkpoint_every;  // --checkpoint
  // Its threads may be let onto more CPUs than it has. False if it would then start more threads.
  bool floats = true;
  bool oversubscribe = false;  // If it has more PEs than it can get CPUs, they share those.
  // It has Slurm's time of grace, its PEs' memory is limited together, outgrowing that kills only
  // the largest process, and what fits inside it stays there.
  bool slurm_rules = false;
  std::optional<Listing> listing;
  std::optional<StepRequest> step;
  JobGpus job_gpus;
  PSCHED_FIELDS(request, programs, subject, pins_itself, cpu_time, core_size, task, coupling,
                may_be_step, checkpoint_every, floats, oversubscribe, slurm_rules, listing, step,
                job_gpus)
};

// After the daemon has restarted. Reply: Posted, then Placed or Start again if they may have been
// lost.
struct Reattach {
  PSCHED_MESSAGE("reattach")
  Apid apid{};
  PSCHED_FIELDS(apid)
};

struct Posted {
  PSCHED_MESSAGE("posted")
  Apid apid{};
  bool personal = false;  // If this daemon dies, its clients start the next.
  PSCHED_FIELDS(apid, personal)
};

// No reply. The answer to each Placed.
struct Join {
  PSCHED_MESSAGE("join")
  int shepherd = 0;                    // A child of the sender that forks nothing before Start.
  std::optional<ShepherdLinks> links;  // Without them, it cannot be checkpointed.
  std::vector<OutputId> outputs;       // The files that a runner has opened for its task.
  bool quiet = false;                  // -q, for whatever takes aprun's place after a restart.
  PSCHED_FIELDS(shepherd, links, outputs, quiet)
};

// No reply.
struct Started {
  PSCHED_MESSAGE("started")
  std::vector<int> pids;  // By PE number, spare ones too.
  PSCHED_FIELDS(pids)
};

// No reply. The shepherd has a signal to hand on, and needs a slice for it.
struct Wake {
  PSCHED_MESSAGE("wake")
  int signal = 0;
  PSCHED_FIELDS(signal)
};

// No reply. The answer to Adapt; also sent, unasked, once the program is ready for the first.
struct Adapted {
  PSCHED_MESSAGE("adapted")
  unsigned pes = 0;
  PSCHED_FIELDS(pes)
};

// The reply comes when the application has left the lists and its last process is gone.
struct Finished {
  PSCHED_MESSAGE("finished")
  int status = 0;      // aprun's exit status.
  std::string ending;  // "exit 0", "signal 9"
  // From a runner: the errno of a full disk or the like, for which its task has to wait.
  int shortage = 0;
  Use use;  // Only for the listing of its job.
  PSCHED_FIELDS(status, ending, shortage, use)
};

// From the sender of a step that is a guest. The reply comes when its shepherd is in the apteam.
struct JoinStep {
  PSCHED_MESSAGE("join_step")
  Apid apid{};
  int shepherd = 0;  // As in Join.
  PSCHED_FIELDS(apid, shepherd)
};

// From the sender of a numbered step.
struct StepEnded {
  PSCHED_MESSAGE("step_ended")
  Apid apid{};
  unsigned number = 0;
  TaskState state = TaskState::completed;
  int status = 0;
  Use use;
  PSCHED_FIELDS(apid, number, state, status, use)
};

// Reply: Assessment.
struct DryRun {
  PSCHED_MESSAGE("dry_run")
  gang::Request request;
  bool oversubscribe = false;
  PSCHED_FIELDS(request, oversubscribe)
};

struct Assessment {
  PSCHED_MESSAGE("assessment")
  gang::FitResult verdict;
  PSCHED_FIELDS(verdict)
};

// Events for aprun. They may come between any request and its reply.

struct Waiting {
  PSCHED_MESSAGE("waiting")
  std::string reason;    // As apstat has it, with ALPS's tally of the nodes.
  std::string sentence;  // For a person: what it waits for, and what would help.
  PSCHED_FIELDS(reason, sentence)
};

// It has places, and its apteam waits for a shepherd. Moving a process into a cgroup waits out an
// RCU grace period, and holds up every freeze meanwhile; being born in one does not. So a sender
// that may write to the groups is told their paths. The daemon moves a shepherd that is not in
// them.
struct Placed {
  PSCHED_MESSAGE("placed")
  std::string unified_group;  // For clone3.
  std::vector<std::string> legacy_groups;
  PSCHED_FIELDS(unified_group, legacy_groups)
};

// The gang has its first slice, and the shepherd may fork the PEs.
struct Start {
  PSCHED_MESSAGE("start")
  gang::Places places;
  // Each PE's memory belongs on its place's NUMA node, and the CPUs are this machine's. False on a
  // described machine, where nothing is bound.
  bool bind = true;
  ProcessLimits limits;
  std::optional<Duration> grace;  // Between SIGTERM and SIGKILL, for every process.
  bool floats = false;            // Its PEs may come to see more CPUs than they have.
  bool confined = false;          // A cpuset keeps it to these very CPUs.
  // All that its PEs are to see. None leaves their variables as they are.
  std::optional<std::vector<GrantedGpu>> gpus;
  bool could_ask_for_gpus = false;  // It has asked for none, and the machine has some.
  PSCHED_FIELDS(places, bind, limits, grace, floats, confined, gpus, could_ask_for_gpus)
};

// In place of Posted, for a sender inside an application: it is to start the PEs there, as a step.
// Nothing more is said on this connection, and the step has these CPUs while the sender lives.
struct StepPlaced {
  PSCHED_MESSAGE("step_placed")
  Apid apid{};
  Start start;
  Duration grace{};                // Between SIGTERM and SIGKILL, at the end of its --time.
  std::optional<unsigned> number;  // In answer to a StepRequest.
  bool is_guest = false;           // The sender is outside the application.
  PSCHED_FIELDS(apid, start, grace, number, is_guest)
};

PSCHED_ENUM(Outgrown, nothing, time, memory);

// For the application's owner, on stderr. With `fatal`, the daemon is ending it, and this is why.
struct Notice {
  PSCHED_MESSAGE("notice")
  std::string text;
  bool fatal = false;
  bool urgent = false;                    // It is printed even under -q, as a fatal one is.
  Outgrown outgrown = Outgrown::nothing;  // The limit of its own that this is about.
  PSCHED_FIELDS(text, fatal, urgent, outgrown)
};

// It was signalled, and so withdrawn, before it started.
struct Cancelled {
  PSCHED_MESSAGE("cancelled")
  int signal = 0;
  PSCHED_FIELDS(signal)
};

// Asks a malleable application to work with these places' PEs. The daemon does the binding.
struct Adapt {
  PSCHED_MESSAGE("adapt")
  gang::Places places;
  PSCHED_FIELDS(places)
};

// From aprun to a restored shepherd, whose pid it does not know: a signal for the PEs.
struct Forward {
  PSCHED_MESSAGE("forward")
  int signal = 0;
  PSCHED_FIELDS(signal)
};

// The daemon is stopping on purpose, so nobody should start another.
struct Leaving {
  PSCHED_MESSAGE("leaving")
  std::string text;
  PSCHED_FIELDS(text)
};

// Applications, for their owners and administrators. Here and below, a `reason` is the sender's own
// words for the audit trail, and may be empty.

struct Signal {
  PSCHED_MESSAGE("signal")
  Apid apid{};
  int signal = 0;
  std::string reason;
  PSCHED_FIELDS(apid, signal, reason)
};

struct Suspend {
  PSCHED_MESSAGE("suspend")
  Apid apid{};
  bool on = true;            // False resumes it.
  bool by_terminal = false;  // Ctrl-Z and fg, which leave any other suspension as it is.
  std::string reason;
  PSCHED_FIELDS(apid, on, by_terminal, reason)
};

struct Resize {
  PSCHED_MESSAGE("resize")
  Apid apid{};
  unsigned pes = 0;  // Zero hands the width back to the scheduler.
  std::string reason;
  PSCHED_FIELDS(apid, pes, reason)
};

// Both name one application; or, from an administrator, those of a batch job, or with neither all.
// Progress events come before the reply, which is a Failure unless every one has succeeded.
struct Checkpoint {
  PSCHED_MESSAGE("checkpoint")
  std::optional<Apid> apid;
  std::string job;
  bool stop = false;  // For all, it is implied.
  // For a job: the batch system's own file for this checkpoint. The images go when that does.
  std::string mark;
  std::string reason;
  PSCHED_FIELDS(apid, job, stop, mark, reason)
};

// Reply: Restarted, when they run.
struct Restart {
  PSCHED_MESSAGE("restart")
  std::optional<Apid> apid;
  std::string job;
  std::string reason;
  PSCHED_FIELDS(apid, job, reason)
};

struct Restarted {
  PSCHED_MESSAGE("restarted")
  std::vector<TaskRef> detached;  // Those that no aprun waits for.
  PSCHED_FIELDS(detached)
};

struct Progress {
  PSCHED_MESSAGE("progress")
  std::string text;
  bool result = false;  // It says how one application has fared; no later event outdates it.
  PSCHED_FIELDS(text, result)
};

// Detached jobs.

// What follows the spec of this connection's next Submit, a piece at a time.
struct Append {
  PSCHED_MESSAGE("append")
  std::string text;
  PSCHED_FIELDS(text)
};

inline constexpr std::size_t kMostAppendedBytes = 128 * kMiB;

// Reply: Submitted, once the job is on the disk.
struct Submit {
  PSCHED_MESSAGE("submit")
  Post post;  // Of each task.
  JobOptions options;
  // The daemon keeps these two for the job's owner, and reads neither. The first goes to each
  // task's runner; the second, of at most 16 KB, comes back in JobStatus.
  std::string spec;
  std::map<std::string, std::string> details;
  PSCHED_FIELDS(post, options, spec, details)
};

struct Submitted {
  PSCHED_MESSAGE("submitted")
  Apid id{};
  PSCHED_FIELDS(id)
};

// The reply comes once it is on the disk. It is `unknown` for no such job, and `refused` if no task
// is in a state to obey.
struct SteerJob {
  PSCHED_MESSAGE("steer_job")
  TaskRef tasks;
  JobOrder order = JobOrder::signal;
  int signal = 0;
  std::string reason;
  Recipients recipients = Recipients::all;
  std::optional<unsigned> step;  // Of the steps, only this one.
  PSCHED_FIELDS(tasks, order, signal, reason, recipients, step)
};

// Changes a job that has not ended, and its tasks that run. The reply is as to SteerJob.
struct AmendJob {
  PSCHED_MESSAGE("amend_job")
  Apid job{};
  std::optional<std::string> name;
  std::optional<Duration> time;      // Zero for as long as its owner's limits allow.
  std::optional<unsigned> throttle;  // Zero for none.
  std::optional<int> priority;
  std::optional<std::vector<Dependency>> dependencies;  // In place of all that it has.
  std::string reason;
  PSCHED_FIELDS(job, name, time, throttle, priority, dependencies, reason)
};

// From a slot's worker, whose notes say what has become of its last lease. It gives back the tasks
// that it has not started. Reply: Leased, once all that is on the disk.
struct Lease {
  PSCHED_MESSAGE("lease")
  Apid slot{};
  bool is_busy = false;  // A task still runs, so it wants no others.
  PSCHED_FIELDS(slot, is_busy)
};

// A worker reports at least this soon after it has got a lease.
inline constexpr Duration kLongestLease = std::chrono::seconds(1);

struct LeasedTask {
  TaskIndex index = 0;
  Apid id{};
  unsigned earlier_runs = 0;
  PSCHED_FIELDS(index, id, earlier_runs)
};

struct Leased {
  PSCHED_MESSAGE("leased")
  std::vector<LeasedTask> tasks;  // With none, an idle worker exits.
  PSCHED_FIELDS(tasks)
};

// Reply: JobEnded, when these tasks have. Anyone may ask.
struct AwaitJob {
  PSCHED_MESSAGE("await_job")
  TaskRef tasks;
  PSCHED_FIELDS(tasks)
};

struct JobEnded {
  PSCHED_MESSAGE("job_ended")
  // As in JobStatus, but of those tasks alone.
  TaskState state = TaskState::completed;
  int status = 0;
  std::string ending;
  Bytes peak_memory = 0;
  PSCHED_FIELDS(state, status, ending, peak_memory)
};

// Reply: Queue, a page at a time. Anyone may ask.
struct QueryQueue {
  PSCHED_MESSAGE("query_queue")
  JobFilter filter;
  std::optional<TaskRef> from;  // The last page's `next`.
  PSCHED_FIELDS(filter, from)
};

struct Queue {
  PSCHED_MESSAGE("queue")
  std::vector<JobStatus> jobs;  // By id. The last may come again on the next page, with more tasks.
  std::optional<TaskRef> next;  // None on the last page.
  PSCHED_FIELDS(jobs, next)
};

// The machine, for administrators.

struct Migrate {
  PSCHED_MESSAGE("migrate")
  Apid apid{};
  NodeSet nodes;
  std::string reason;
  PSCHED_FIELDS(apid, nodes, reason)
};

struct Prime {
  PSCHED_MESSAGE("prime")
  Apid apid{};
  bool on = true;
  std::string reason;
  PSCHED_FIELDS(apid, on, reason)
};

struct Prioritize {
  PSCHED_MESSAGE("prioritize")
  Apid apid{};
  int priority = 0;
  std::string reason;
  PSCHED_FIELDS(apid, priority, reason)
};

struct SetParameter {
  PSCHED_MESSAGE("set_parameter")
  std::string path;
  std::optional<std::string> value;  // None goes back to what the configuration says.
  std::string value_type;            // From `new`.
  std::string reason;
  PSCHED_FIELDS(path, value, value_type, reason)
};

// The reply to a drain comes when the applications that can move have moved.
struct SetNodes {
  PSCHED_MESSAGE("set_nodes")
  NodeSet nodes;
  std::optional<gang::NodeState> state;
  std::optional<gang::NodeRole> role;
  std::map<unsigned, std::string> labels;  // By the label's number.
  std::string reason;
  PSCHED_FIELDS(nodes, state, role, labels, reason)
};

struct DrainGpus {
  PSCHED_MESSAGE("drain_gpus")
  std::vector<gang::GpuId> gpus;
  bool on = true;  // False brings them up.
  std::string reason;
  PSCHED_FIELDS(gpus, on, reason)
};

// Reply: Reserved.
struct Book {
  PSCHED_MESSAGE("book")
  std::string user;
  NodeSet nodes;
  WallTime start;
  WallTime end;
  std::string reason;
  PSCHED_FIELDS(user, nodes, start, end, reason)
};

PSCHED_ENUM(Order, reload_limits, shutdown);

struct Command {
  PSCHED_MESSAGE("command")
  Order order = Order::reload_limits;
  std::string reason;
  PSCHED_FIELDS(order, reason)
};

// The batch system, as an administrator.

// Reply: Reserved. With `promise_for`, it is psched_fit's hold: it replaces an earlier one for the
// same job, and lapses after that time or when the job is published.
struct Reserve {
  PSCHED_MESSAGE("reserve")
  std::string user;
  std::string account;
  std::string job;
  gang::Request request;
  std::optional<Duration> promise_for;
  PSCHED_FIELDS(user, account, job, request, promise_for)
};

struct Reserved {
  PSCHED_MESSAGE("reserved")
  ResId id{};
  NodeSet nodes;
  PSCHED_FIELDS(id, nodes)
};

struct Confirm {
  PSCHED_MESSAGE("confirm")
  ResId id{};
  int session = 0;
  std::string job;  // If the reservation has none yet.
  PSCHED_FIELDS(id, session, job)
};

// Of a reservation, whose applications are killed, or of a booking. Reply: Released.
struct Release {
  PSCHED_MESSAGE("release")
  ResId id{};
  std::string reason;
  PSCHED_FIELDS(id, reason)
};

struct Released {
  PSCHED_MESSAGE("released")
  unsigned claims = 0;  // Applications that have yet to end.
  PSCHED_FIELDS(claims)
};

// Suspends or resumes all the applications of a reservation.
struct Switch {
  PSCHED_MESSAGE("switch")
  ResId id{};
  bool out = true;
  PSCHED_FIELDS(id, out)
};

PSCHED_ENUM(JobNews, published, withdrawn, suspended, resumed);

// psched_job has changed the table, or the batch system has parked a job.
struct JobChanged {
  PSCHED_MESSAGE("job_changed")
  std::string job;
  JobNews news = JobNews::published;
  PSCHED_FIELDS(job, news)
};

// Questions that anyone may ask.

// Reply: Parameters.
struct ListParameters {
  PSCHED_MESSAGE("list_parameters")
  std::string path;
  bool exact = false;  // `get`: the path must name one parameter.
  PSCHED_FIELDS(path, exact)
};

struct Parameters {
  PSCHED_MESSAGE("parameters")
  std::vector<Parameter> parameters;
  PSCHED_FIELDS(parameters)
};

// Reply: JobReport.
struct QueryJob {
  PSCHED_MESSAGE("query_job")
  std::string job;  // Empty: the one that the sender runs in, for aprun -B.
  PSCHED_FIELDS(job)
};

struct JobReport {
  PSCHED_MESSAGE("job_report")
  std::string job;
  bool interactive = false;
  std::string domain;  // Of its sessions: "IC" or "BC".
  std::vector<int> sessions;
  std::map<std::string, std::string> resources;  // As qsub spells them.
  std::optional<gang::Part> shape;               // What aprun -B takes.
  std::optional<Duration> cpu_time;              // aprun -B's -t.
  std::vector<Apid> applications;                // The launched ones.
  unsigned msps = 0;
  unsigned ssps = 0;
  // The same use, normalised against the job's limits.
  unsigned mppe = 0;
  unsigned mppssp = 0;
  // In SSPs, each MSP counted as its CPUs: now, and the most that this daemon has seen.
  unsigned load = 0;
  unsigned peak_load = 0;
  PSCHED_FIELDS(job, interactive, domain, sessions, resources, shape, cpu_time, applications, msps,
                ssps, mppe, mppssp, load, peak_load)
};

// Reply: History, a page at a time; ask again with `after` until one comes back empty.
struct QueryHistory {
  PSCHED_MESSAGE("query_history")
  HistoryFilter filter;
  PSCHED_FIELDS(filter)
};

struct History {
  PSCHED_MESSAGE("history")
  std::vector<Account> accounts;  // By apid.
  PSCHED_FIELDS(accounts)
};

// Reply: Audit, a page at a time; ask again with `after` until one comes back empty.
struct QueryAudit {
  PSCHED_MESSAGE("query_audit")
  // Its user is whoever acted, or owned the application. Its own `after` is not read.
  HistoryFilter filter;
  std::uint64_t after = 0;
  PSCHED_FIELDS(filter, after)
};

struct Audit {
  PSCHED_MESSAGE("audit")
  std::vector<AuditEntry> entries;  // By serial.
  PSCHED_FIELDS(entries)
};

// Reply: UsageReport. It counts what live applications have used so far, too.
struct QueryUsage {
  PSCHED_MESSAGE("query_usage")
  UsageFilter filter;
  PSCHED_FIELDS(filter)
};

struct UsageReport {
  PSCHED_MESSAGE("usage_report")
  std::vector<UsageRow> rows;        // By period, user and group. None is all zero.
  std::optional<WallTime> earliest;  // Of anything on record, whatever the filter.
  PSCHED_FIELDS(rows, earliest)
};

// Reply: UserLimits.
struct QueryLimits {
  PSCHED_MESSAGE("query_limits")
  std::string user;  // A name or a number; empty is the sender.
  PSCHED_FIELDS(user)
};

struct UserLimits {
  PSCHED_MESSAGE("user_limits")
  struct Row {
    std::string name;       // "user_cpus"
    std::string value;      // "32"
    std::string holds_for;  // "IA", "BA", "IC", "BC", "the user" or "group staff".
    std::string in_use;     // Of a total, spelt as its value is; otherwise empty.
    std::string source;     // "default in /etc/psched.limits, line 2"
    PSCHED_FIELDS(name, value, holds_for, in_use, source)
  };
  std::string file;       // Empty if there is none.
  std::vector<Row> rows;  // The weight comes first, and is always there.
  gang::UserStatus share;
  Duration half_life{};  // Zero if past use is not remembered.
  PSCHED_FIELDS(file, rows, share, half_life)
};

// Reply: Trace.
struct QueryTrace {
  PSCHED_MESSAGE("query_trace")
  Duration back = std::chrono::minutes(1);
  PSCHED_FIELDS(back)
};

struct Trace {
  PSCHED_MESSAGE("trace")
  Time now;
  std::vector<Span> spans;               // By their start.
  std::map<Apid, std::string> commands;  // Of every application in them.
  std::map<Apid, std::string> users;     // The same.
  WallTime now_on_wall;
  PSCHED_FIELDS(now, spans, commands, users, now_on_wall)
};

// After the reply, the connection gets an Event for each change in any application's life.
struct Follow {
  PSCHED_MESSAGE("follow")
  std::optional<Apid> apid;  // Only this one's.
  PSCHED_FIELDS(apid)
};

PSCHED_ENUM(Change, posted, launched, suspended, resumed, migrated, resized, ended);

struct Event {
  PSCHED_MESSAGE("event")
  Apid apid{};
  Change change = Change::posted;
  WallTime when;
  std::string text;
  PSCHED_FIELDS(apid, change, when, text)
};

using ToDaemon =
    std::variant<Post, Reattach, Join, Started, Wake, Adapted, Finished, DryRun, Signal, Suspend,
                 Resize, Migrate, Prime, Prioritize, SetParameter, SetNodes, Book, Command, Reserve,
                 Confirm, Release, Switch, JobChanged, ListParameters, QueryJob, QueryHistory,
                 QueryTrace, Follow, QueryAudit, QueryUsage, QueryLimits, Submit, SteerJob,
                 AwaitJob, QueryQueue, Checkpoint, Restart, Hello, JoinStep, StepEnded, Append,
                 AmendJob, Lease, DrainGpus>;

using FromDaemon =
    std::variant<Done, Failure, Posted, Assessment, Waiting, Placed, Start, Notice, Cancelled,
                 Adapt, Leaving, Reserved, Released, Parameters, JobReport, History, Trace, Event,
                 Audit, UsageReport, UserLimits, Submitted, JobEnded, Queue, StepPlaced, Forward,
                 Restarted, Progress, Leased>;

// One line of JSON, with its newline.
std::string encode_request(const ToDaemon& message);
std::string encode_reply(const FromDaemon& message);

// Throw Error for anything but a well-formed message of a version that we speak.
ToDaemon decode_request(std::string_view line);
FromDaemon decode_reply(std::string_view line);
// The same, but none for an unknown type of message, or change in an Event: an aprun, or a program
// with the library, may run on under the daemon of a later release.
std::optional<FromDaemon> decode_if_known(std::string_view line);

// The daemon and aprun both ask a shepherd to signal its PEs by queueing this real-time signal at
// it, with the wanted signal as the value. That needs neither of them to be running afterwards.
int relay_signal();

}  // namespace psched::protocol
