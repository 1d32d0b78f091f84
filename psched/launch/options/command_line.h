// aprun's arguments, as a pure function of the words and the environment. What depends on files,
// on the machine or on a batch job is only noted here; aprun/request.h looks it up.
#pragma once

#include <unistd.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/request.h"

namespace psched::launch {

inline constexpr unsigned kMaxPes = 1U << 24;

// The CPUs of the application that a PE may run on.
enum class Binding : unsigned char { own, numa_node, none };
enum class HugePages : unsigned char { no, preferred, required };

// -L or -E.
struct NodeList {
  NodeSet nids;
  std::vector<std::string> names;  // Of hosts or nodes.
};

// One program and its options: what stands between two colons.
struct Segment {
  gang::Part part;  // Without nodes and pinned CPUs, which come from the fields below.
  std::vector<std::string> argv;
  std::string directory;
  Binding binding = Binding::own;
  HugePages huge_pages = HugePages::no;
  std::vector<NodeList> candidates;  // One for each -L. Only one of them is used.
  NodeList excluded;
  std::string node_file;
  std::string cpu_list;
  std::string cpu_file;
};

// What makes a detached job. The values are as they were typed, and aprun/detach.h reads them:
// each task's runner parses the same words again, when a time may have passed, and must not pay for
// the size of the array.
struct JobWords {
  bool detach = false;
  bool hold = false;
  bool null = false;  // The lines of `each` end in NUL.
  unsigned retries = 0;
  unsigned throttle = 0;
  std::string each;
  std::string mail_type;
  std::string mail_user;
  std::string notify;
  std::string name;
  std::string output;
  std::string error;
  std::string array;
  std::string begin;
  std::vector<std::string> after_success;  // One list for each time that the option is given.
  std::vector<std::string> after_end;
  std::vector<std::string> after_failure;
};

// Whose manners the launch has: ALPS's; or Slurm's, for a job's script or for srun's tasks.
enum class Role : unsigned char { application, script, tasks };

// What the end of one PE means for the rest.
struct Patience {
  bool outlives_failure = false;        // Unless they wait for it in MPI.
  std::optional<Duration> after_first;  // How long they may outlast it, however it has ended.
  bool counts_all = false;              // Those that are told to end count toward the status too.
};

struct CommandLine {
  std::vector<Segment> segments;
  gang::Request request;                 // Without its parts.
  std::vector<std::string> environment;  // NAME=value
  std::optional<Duration> cpu_time;
  std::optional<Bytes> core_size;
  std::optional<Duration> checkpoint_every;
  gang::Coupling coupling = gang::Coupling::measured;
  std::optional<int> resources_to = STDERR_FILENO;  // Where the closing line goes.
  bool one_program = false;                         // ':' is an argument like any other.
  Role role = Role::application;
  Patience patience;
  bool offers_mpi = true;
  bool oversubscribe = false;
  bool splits_gpus = false;  // Each PE sees only its share of them.
  unsigned gpus_per_pe = 0;
  bool from_batch_job = false;
  bool quiet = false;
  bool whole_lines = false;
  bool debug = false;
  bool spawn = false;  // A malleable application's PEs start and exit, instead of sleeping.
  bool dry_run = false;
  bool json = false;
  JobWords job;
  // With either of these, the rest is not read.
  bool help = false;
  bool version = false;
};

// For a complaint about what follows a ':'.
inline constexpr std::string_view kColonHint = " (if the ':' is an argument, give --one-program)";

using Getenv = std::function<const char*(const char* name)>;

// `words` are the arguments after aprun's name. Throws UsageError.
CommandLine parse_command_line(const std::vector<std::string>& words, const Getenv& getenv);

}  // namespace psched::launch
