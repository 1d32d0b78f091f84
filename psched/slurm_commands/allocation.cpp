#include "psched/slurm_commands/allocation.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

// clang-format off
constexpr auto kAllocationOptions = std::to_array<Option>({
  {"-n --ntasks", "N", "Number of tasks"},
  {"--ntasks-per-node --tasks-per-node", "N", "The same, since there is one node"},
  {"-c --cpus-per-task", "N", "CPUs for each task"},
  {"--mincpus", "N", "The fewest CPUs in all"},
  {"-N --nodes", "N[-M]", "1, or a range that has 1"},
  {"-w --nodelist", "HOSTS", "Only this host can be named"},
  {"-x --exclude", "HOSTS", "Only other hosts can be named"},
  {"--threads-per-core", "N", "1 leaves each core's other threads alone"},
  {"--hint", "HINT", "nomultithread does the same"},
  {"--mem", "SIZE", "Memory in all: megabytes, or with K, M, G or T"},
  {"--mem-per-cpu", "SIZE", "Memory for each CPU"},
  {"-t --time", "TIME", "Limit on time in slices: minutes, or as 1-12:00:00"},
  {"--signal", "SIG[@S]", "Signal the tasks S seconds earlier; B:SIG, the script"},
  {"-p --partition", "NAMES", "The first of these that psched has"},
  {"--nice", "[N]", "Lower the priority by N (default 100)"},
  {"-J --job-name", "NAME", "The job's name"},
  {"-A --account", "NAME", "A label, which limits nothing"},
  {"--comment", "TEXT", "Another label"},
  {"--wckey", "TEXT", "Another label"},
  {"-D --chdir --workdir", "DIR", "The working directory"},
  {"--export", "LIST", "ALL, NONE, NIL, or variables, as in ALL,A=1"},
  {"-i --input", "PATTERN", "File for standard input"},
  {"-o --output", "PATTERN", "File for standard output, with %j, %A, %a, %x, ..."},
  {"-e --error", "PATTERN", "File for standard error"},
  {"--open-mode", "MODE", "append or truncate"},
  {"-Q --quiet", "", "Print only warnings and errors"},
  {"-s --oversubscribe", "", "Share CPUs, as is always done"},
  {"-k --no-kill", "[off]", "Outlive a failed node, of which there is no other"},

  {"--exclusive", "[WHO]", "jobs would wait for each other on the one host; ask for CPUs with -c", Option::warned},
  {"-G --gres --gres-flags --gpus --gpus-per-node --gpus-per-task --gpus-per-socket --gpu-bind "
   "--gpu-freq --cpus-per-gpu --mem-per-gpu --ntasks-per-gpu", "VALUE",
   "psched does not schedule GPUs or other devices", Option::warned},
  {"-C --constraint --prefer --cluster-constraint", "LIST", "the one host has no features to choose by", Option::warned},
  {"-M --clusters", "NAMES", "there is one cluster", Option::warned},
  {"-q --qos", "NAME", "psched has no qualities of service", Option::warned},
  {"-L --licenses", "LIST", "psched counts no licenses", Option::warned},
  {"--reservation", "NAME", "a booking serves its user's jobs without being named", Option::warned},
  {"--priority", "N", "use --nice", Option::warned},
  {"--mail-type --mail-user", "VALUE", "psched sends no mail", Option::warned},
  {"--time-min --deadline", "TIME", "psched never shortens or drops a job to fit it in", Option::warned},
  {"--tmp", "SIZE", "psched does not schedule disk space", Option::warned},
  {"-m -B -S --distribution --extra-node-info --core-spec --thread-spec --sockets-per-node "
   "--cores-per-socket --ntasks-per-core --ntasks-per-socket --mem-bind --switches --network", "VALUE",
   "psched chooses the CPUs and their memory", Option::warned},
  {"-O --overcommit --contiguous --spread-job --use-min-nodes", "", "psched gives each task its own CPUs", Option::warned},
  {"--cpu-freq --power --profile --acctg-freq", "VALUE", "psched neither tunes nor samples the hardware", Option::warned},
  {"--propagate", "[LIMITS]", "a job has its owner's limits", Option::warned},
  {"-v --verbose", "", "there is no more to say", Option::warned},

  {"--uid --gid", "ID", "a job runs as whoever submits it", Option::refused},
  {"--container --bb --bbf", "VALUE", "psched has no containers or burst buffers", Option::refused},
  {"-F --nodefile", "FILE", "there is one host", Option::refused},
});
// clang-format on

unsigned parse_count(std::string_view text) {
  constexpr std::int64_t kMost = 65'535;  // The product of two must fit.
  return static_cast<unsigned>(parse_integer(text, 1, kMost));
}

void check_nodes(const Arguments& arguments, const Host& host) {
  const auto fewest = [](std::string_view text) {
    return parse_count(text.substr(0, text.find('-')));
  };
  if (arguments.read("--nodes", fewest).value_or(1) > 1) {
    throw Error("--nodes={} cannot be honoured: psched schedules one host; ask for 1",
                excerpt(arguments.text("--nodes")));
  }
  for (const std::string& name : expand_hosts(arguments.text("--nodelist"))) {
    if (!host.is_called(name))
      throw Error("--nodelist names {}, but the only host is {}", excerpt(name), host.name);
  }
  for (const std::string& name : expand_hosts(arguments.text("--exclude"))) {
    if (host.is_called(name)) throw Error("--exclude names {}, which is the only host", name);
  }
}

std::string choose_partition(Arguments& arguments, const Host& host) {
  const std::string names = arguments.text("--partition");
  for (const std::string_view name : split(names, ',')) {
    if (host.partition(name) != nullptr) return std::string(name);
  }
  if (!names.empty()) {
    arguments.warn_ignored("--partition=" + excerpt(names),
                           "psched has no such partition; sinfo lists those that it has");
  }
  return std::string(kDefaultPartition);
}

bool wants_whole_cores(Arguments& arguments) {
  const std::string hint = arguments.text("--hint", "multithread");
  if (hint != "multithread" && hint != "nomultithread")
    arguments.warn_ignored("--hint=" + excerpt(hint), "psched chooses the CPUs");
  return hint == "nomultithread" || arguments.read("--threads-per-core", parse_count) == 1U;
}

}  // namespace

Options with_allocation_options(Options own) {
  own.insert(own.end(), kAllocationOptions.begin(), kAllocationOptions.end());
  return own;
}

Allocation read_allocation(Arguments& arguments, const Host& host) {
  check_nodes(arguments, host);
  Allocation allocation;
  const unsigned per_node = arguments.read("--ntasks-per-node", parse_count).value_or(1);
  allocation.tasks = arguments.read("--ntasks", parse_count).value_or(per_node);
  const unsigned fewest = arguments.read("--mincpus", parse_count).value_or(1);
  allocation.cpus_per_task = std::max(arguments.read("--cpus-per-task", parse_count).value_or(1),
                                      (fewest + allocation.tasks - 1) / allocation.tasks);
  const std::string_view memory = arguments.latest({"--mem", "--mem-per-cpu"});
  allocation.memory = arguments.read(memory, parse_memory).value_or(0);
  if (memory == "--mem-per-cpu" &&
      __builtin_mul_overflow(allocation.memory, allocation.cpus(), &allocation.memory)) {
    throw UsageError("--mem-per-cpu is more than any machine has");
  }
  allocation.time = arguments.read("--time", parse_time_limit).value_or(Duration{});
  allocation.partition = choose_partition(arguments, host);
  const auto parse_nice = [](std::string_view text) {
    return static_cast<int>(parse_integer(text.empty() ? "100" : text, -INT32_MAX, INT32_MAX));
  };
  allocation.priority = -arguments.read("--nice", parse_nice).value_or(0);
  allocation.one_thread_per_core = wants_whole_cores(arguments);
  return allocation;
}

bool appends(const Arguments& arguments) {
  const std::string mode = lowered(arguments.text("--open-mode", "truncate"));
  if (!mode.starts_with('a') && !mode.starts_with('t'))
    throw UsageError("--open-mode: '{}' is neither append nor truncate", excerpt(mode));
  return mode.starts_with('a');
}

Words aprun_options(const Allocation& allocation, unsigned pes) {
  Words words{"-q", "-n", std::to_string(pes), "-d", std::to_string(allocation.cpus() / pes)};
  const auto add = [&](const char* name, const std::string& value) {
    words.insert(words.end(), {name, value});
  };
  if (allocation.memory > 0) add("-m", std::to_string((allocation.memory / kMiB + pes - 1) / pes));
  if (allocation.time > Duration{}) add("--time", format_duration(allocation.time));
  if (allocation.partition != kDefaultPartition) add("--partition", allocation.partition);
  if (allocation.priority != 0) add("--priority", std::to_string(allocation.priority));
  if (allocation.one_thread_per_core) add("-j", "1");
  words.emplace_back("--one-program");
  return words;
}

void describe_allocation(Environment& environment, const Allocation& allocation,
                         const Arguments& arguments, const Host& host) {
  const auto set = [&](std::string_view names, const auto& value) {
    for (const std::string_view name : split_blanks(names))
      assign(environment, name, fmt::to_string(value));
  };
  set("SLURM_JOB_NODELIST SLURM_NODELIST SLURMD_NODENAME SLURM_SUBMIT_HOST", host.name);
  set("SLURM_JOB_NUM_NODES SLURM_NNODES", 1);
  set("SLURM_NODEID SLURM_PROCID SLURM_LOCALID SLURM_GTIDS", 0);
  set("SLURM_CPUS_ON_NODE SLURM_JOB_CPUS_PER_NODE", allocation.cpus());
  set("SLURM_TASKS_PER_NODE", allocation.tasks);
  set("SLURM_CLUSTER_NAME", kDefaultPartition);
  set("SLURM_JOB_PARTITION", allocation.partition);
  set("SLURM_SUBMIT_DIR", std::filesystem::current_path().string());
  set("SLURM_JOB_UID", getuid());
  set("SLURM_JOB_GID", getgid());
  // As in Slurm, these are set only if they were asked for.
  if (!arguments.latest({"--ntasks", "--ntasks-per-node"}).empty())
    set("SLURM_NTASKS SLURM_NPROCS", allocation.tasks);
  if (arguments.has("--ntasks-per-node")) set("SLURM_NTASKS_PER_NODE", allocation.tasks);
  if (arguments.has("--cpus-per-task")) set("SLURM_CPUS_PER_TASK", allocation.cpus_per_task);
  if (arguments.has("--account")) set("SLURM_JOB_ACCOUNT", arguments.text("--account"));
  if (arguments.has("--open-mode")) set("SLURM_OPEN_MODE", appends(arguments) ? "a" : "t");
  const std::string_view memory = arguments.latest({"--mem", "--mem-per-cpu"});
  if (memory == "--mem") set("SLURM_MEM_PER_NODE", allocation.memory / kMiB);
  if (memory == "--mem-per-cpu")
    set("SLURM_MEM_PER_CPU", allocation.memory / allocation.cpus() / kMiB);
}

}  // namespace psched::slurm_commands
