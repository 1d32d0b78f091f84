#include "psched/slurm_commands/allocation.h"

#include <algorithm>
#include <array>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/launch/options/gpu_request.h"
#include "psched/slurm_commands/gpus.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

// clang-format off
constexpr auto kAllocationOptions = std::to_array<Option>({
  {"-n --ntasks", "N", "Number of tasks"},
  {"--ntasks-per-node --tasks-per-node", "N", "The same, since there is one node"},
  {"-c --cpus-per-task", "N", "CPUs for each task"},
  {"--mincpus", "N", "The fewest CPUs in all"},
  {"--exclusive", "[WHO]", "All the CPUs and GPUs, and no other job; in a job, as --exact"},
  {"-O --overcommit", "", "The tasks share the CPUs of one"},
  {"--gres", "LIST", "GPUs, as in gpu:2 or gpu:a100:1, or none"},
  {"-G --gpus", "[TYPE:]N", "The same"},
  {"--gpus-per-node", "[TYPE:]N", "The same, since there is one node"},
  {"--gpus-per-socket", "[TYPE:]N", "The same, since that counts as one socket"},
  {"--gpus-per-task", "[TYPE:]N", "GPUs for each task, which sees only its own"},
  {"--gpu-bind", "HOW", "per_task:N or single:N divides them among the tasks; none"},
  {"--cpus-per-gpu", "N", "CPUs for each GPU that is asked for"},
  {"--ntasks-per-gpu", "N", "Tasks for each"},
  {"--mem-per-gpu", "SIZE", "Memory for each"},
  {"-N --nodes", "N[-M]", "1, or a range that has 1"},
  {"-w --nodelist", "HOSTS", "Only this host can be named"},
  {"-x --exclude", "HOSTS", "Only other hosts can be named"},
  {"--threads-per-core", "N", "1 leaves each core's other threads alone"},
  {"--hint", "HINT", "nomultithread does the same"},
  {"--mem", "SIZE", "Memory in all: megabytes, or with K, M, G or T"},
  {"--mem-per-cpu", "SIZE", "Memory for each CPU"},
  {"-t --time", "TIME", "Limit on time in slices: minutes, or as 1-12:00:00"},
  {"--signal", "SIG[@S]", "Signal the tasks S seconds earlier; B:SIG, the script"},
  {"-p --partition", "NAMES", "The first of these that psched has; any other is a label"},
  {"--nice", "[N]", "Lower the priority by N (default 100)"},
  {"-J --job-name", "NAME", "The job's name"},
  {"-A --account", "NAME", "A label, which limits nothing"},
  {"-q --qos", "NAME", "Another label"},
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

  {"-k --no-kill", "[off]", "there is no other node to fail", Option::needless},
  {"-C --constraint --prefer --cluster-constraint", "LIST", "there are no nodes to choose from", Option::needless},
  {"-M --clusters", "NAMES", "there is one cluster", Option::needless},
  {"-L --licenses --mcs-label", "LIST", "psched counts none", Option::needless},
  {"--reservation", "NAME", "a booking serves its user's jobs without being named", Option::needless},
  {"--priority", "N", "only --nice changes the order", Option::needless},
  {"--time-min", "TIME", "a job always has its whole --time", Option::needless},
  {"--tmp", "SIZE", "there is one /tmp", Option::needless},
  {"-m -B -S --distribution --extra-node-info --core-spec --thread-spec --sockets-per-node "
   "--cores-per-socket --ntasks-per-core --ntasks-per-socket --mem-bind --switches --network", "VALUE",
   "psched chooses the CPUs and their memory", Option::needless},
  {"--contiguous --spread-job --use-min-nodes --reboot", "", "there is one node", Option::needless},
  {"--cpu-freq --power --profile --acctg-freq --delay-boot", "VALUE", "psched neither tunes nor samples the hardware", Option::needless},
  {"--propagate", "[LIMITS]", "a job has its submitter's limits", Option::needless},
  {"--mail-type", "WHEN", "Send mail at BEGIN, END, FAIL or ALL; sbatch alone does"},
  {"--mail-user", "ADDRESS", "Where to (default: you, on this host)"},
  {"--gres-flags --gpu-freq", "VALUE", "psched takes CPUs near the GPUs, and tunes neither", Option::needless},
  {"-v --verbose", "", "there is no more to say", Option::needless},

  {"--deadline", "WHEN", "psched drops no job for being late; use --time", Option::refused},
  {"--uid --gid", "ID", "a job runs as whoever submits it", Option::refused},
  {"--container --bb --bbf", "VALUE", "psched has no containers or burst buffers", Option::refused},
  {"-F --nodefile", "FILE", "there is one host", Option::refused},
});
// clang-format on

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

void choose_partition(Allocation& allocation, const Arguments& arguments, const Host& host) {
  const std::string names = arguments.text("--partition");
  if (!names.empty()) allocation.queue = names.substr(0, names.find(','));
  for (const std::string_view name : split(names, ',')) {
    if (host.partition(name) == nullptr) continue;
    allocation.queue = allocation.partition = name;
    return;
  }
}

unsigned count_gpus(const Allocation& allocation) {
  return allocation.gpus ? allocation.gpus->count : 0;
}

void count_tasks_and_cpus(Allocation& allocation, const Arguments& arguments) {
  std::optional<unsigned> tasks = arguments.read("--ntasks", parse_count);
  if (!tasks) tasks = arguments.read("--ntasks-per-node", parse_count);
  if (!tasks) tasks = tasks_for_gpus(arguments);
  allocation.gpus = read_gpus(arguments, tasks.value_or(1));
  const unsigned gpus = count_gpus(allocation);
  allocation.tasks = tasks.value_or(1);
  allocation.counts_tasks = tasks.has_value();
  allocation.cpus_per_task = arguments.read("--cpus-per-task", parse_count).value_or(1);
  const std::uint64_t cpus = std::max<std::uint64_t>(
      {std::uint64_t{arguments.has("--overcommit") ? 1 : allocation.tasks} *
           allocation.cpus_per_task,
       arguments.read("--mincpus", parse_count).value_or(1),
       std::uint64_t{arguments.read("--cpus-per-gpu", parse_count).value_or(0)} * gpus});
  allocation.cpus = static_cast<unsigned>(std::min<std::uint64_t>(cpus, UINT32_MAX));
}

Bytes memory_for(const Allocation& allocation, const Arguments& arguments) {
  const std::string_view option = arguments.latest({"--mem", "--mem-per-cpu", "--mem-per-gpu"});
  unsigned times = option == "--mem-per-cpu" ? allocation.cpus : 1;
  if (option == "--mem-per-gpu") times = count_gpus(allocation);
  Bytes memory = 0;
  if (__builtin_mul_overflow(arguments.read(option, parse_memory).value_or(0), times, &memory))
    throw UsageError("{} is more than any machine has", option);
  return memory;
}

void check_fit(const Allocation& allocation, const Arguments& arguments,
               const HostPartition& part) {
  constexpr std::string_view kRefusal = "Requested node configuration is not available";
  if (allocation.cpus > part.cpus) {
    throw Error(
        "{}: the job needs {} CPUs, and partition {} has {}; lower --ntasks or --cpus-per-task",
        kRefusal, allocation.cpus, part.name, part.cpus);
  }
  if (allocation.memory > part.memory) {
    throw Error("{}: the job needs {} of memory, and partition {} has {}; lower {}", kRefusal,
                describe_size(allocation.memory), part.name, describe_size(part.memory),
                arguments.latest({"--mem", "--mem-per-cpu", "--mem-per-gpu"}));
  }
  if (allocation.tasks > arguments.read("--ntasks-per-node", parse_count).value_or(UINT32_MAX) &&
      !arguments.has("--nodes")) {
    throw Error("{}: --ntasks is more than --ntasks-per-node, and there is one node; leave one out",
                kRefusal);
  }
}

}  // namespace

Options with_allocation_options(Options own) {
  own.insert(own.end(), kAllocationOptions.begin(), kAllocationOptions.end());
  return own;
}

unsigned parse_count(std::string_view text) {
  constexpr std::int64_t kMost = 65'535;
  return static_cast<unsigned>(parse_integer(text, 1, kMost));
}

Allocation read_allocation(const Arguments& arguments, const Host& host) {
  check_nodes(arguments, host);
  Allocation allocation;
  count_tasks_and_cpus(allocation, arguments);
  allocation.memory = memory_for(allocation, arguments);
  allocation.time = arguments.read("--time", parse_time_limit).value_or(Duration{});
  return allocation;
}

Allocation read_job_allocation(const Arguments& arguments, const Host& host) {
  Allocation allocation = read_allocation(arguments, host);
  choose_partition(allocation, arguments, host);
  const auto parse_nice = [](std::string_view text) {
    return static_cast<int>(parse_integer(text.empty() ? "100" : text, -INT32_MAX, INT32_MAX));
  };
  allocation.priority = -arguments.read("--nice", parse_nice).value_or(0);
  allocation.one_thread_per_core = arguments.text("--hint") == "nomultithread" ||
                                   arguments.read("--threads-per-core", parse_count) == 1U;
  const HostPartition& part = *host.partition(allocation.partition);
  // --exclusive=user only keeps other users off a node that the job does not fill.
  allocation.exclusive = arguments.latest({"--exclusive", "--oversubscribe"}) == "--exclusive" &&
                         arguments.text("--exclusive") != "user" &&
                         arguments.text("--exclusive") != "mcs";
  if (allocation.exclusive) {
    const unsigned threads = allocation.one_thread_per_core ? part.threads_per_core() : 1;
    allocation.cpus = std::max(allocation.cpus, (part.cpus - part.down_cpus) / threads);
    const auto gpus = std::ranges::count_if(host.gpus, [&](const HostGpu& gpu) {
      return !gpu.is_drained &&
             (!allocation.gpus || gang::is_of_type(gpu.name, allocation.gpus->type));
    });
    if (gpus > 0 && !allocation.gpus) allocation.gpus.emplace();
    if (const unsigned asked = count_gpus(allocation); asked > 0)
      allocation.gpus.value().count = std::max(asked, static_cast<unsigned>(gpus));
    allocation.memory = memory_for(allocation, arguments);
  }
  binds_gpus(arguments);
  check_fit(allocation, arguments, part);
  return allocation;
}

bool appends(const Arguments& arguments) {
  const std::string mode = lowered(arguments.text("--open-mode", "truncate"));
  if (!mode.starts_with('a') && !mode.starts_with('t'))
    throw UsageError("--open-mode: '{}' is neither append nor truncate", excerpt(mode));
  return mode.starts_with('a');
}

Words aprun_options(const Allocation& allocation, unsigned pes) {
  Words words{"-q", "-n", std::to_string(pes), "-d",
              std::to_string(std::max(allocation.cpus / pes, 1U))};
  const auto add = [&](const char* name, const std::string& value) {
    words.insert(words.end(), {name, value});
  };
  if (allocation.memory > 0) add("-m", std::to_string((allocation.memory / kMiB + pes - 1) / pes));
  if (allocation.time > Duration{}) add("--time", format_duration(allocation.time));
  if (allocation.partition != kDefaultPartition) add("--partition", allocation.partition);
  if (allocation.priority != 0) add("--priority", std::to_string(allocation.priority));
  if (allocation.one_thread_per_core) add("-j", "1");
  if (allocation.gpus) add("--gpus", launch::format_gpus(*allocation.gpus));
  if (allocation.exclusive) add("-F", "exclusive");
  if (pes > allocation.cpus) words.emplace_back("--oversubscribe");
  words.emplace_back("--one-program");
  return words;
}

std::map<std::string, std::string> details_of(const Arguments& arguments,
                                              const Allocation& allocation) {
  std::map<std::string, std::string> details{
      {"tasks", std::to_string(allocation.tasks)},
      {"cpus-per-task", std::to_string(allocation.cpus_per_task)}};
  for (const std::string_view label : {"--account", "--comment", "--qos", "--wckey"}) {
    if (arguments.has(label)) details.emplace(label.substr(2), printable(arguments.text(label)));
  }
  if (arguments.has("--ntasks-per-node"))
    details.emplace("least-cpus", std::to_string(allocation.tasks * allocation.cpus_per_task));
  if (allocation.priority != 0) details.emplace("nice", std::to_string(-allocation.priority));
  if (count_gpus(allocation) > 0) {
    const gang::GpuRequest& gpus = allocation.gpus.value();
    const bool per_task = arguments.has("--gpus-per-task");
    const std::string_view option =
        per_task ? "--gpus-per-task" : arguments.latest({"--gpus", "--gpus-per-node", "--gres"});
    std::string asked = option.empty() ? launch::format_gpus(gpus) : arguments.text(option);
    if (option != "--gres") asked.insert(0, "gpu:");
    details.emplace("gpus", std::to_string(gpus.count));
    details.emplace(per_task                  ? "tres-per-task"
                    : arguments.has("--gpus") ? "tres-per-job"
                                              : "tres-per-node",
                    "gres:" + printable(asked));
  }
  if (allocation.exclusive) details.emplace("exclusive", "yes");
  if (allocation.partition != allocation.queue) details.emplace("partition", allocation.partition);
  if (arguments.latest({"--mem", "--mem-per-cpu"}) == "--mem-per-cpu")
    details.emplace("mem-per-cpu", format_memory(allocation.memory / allocation.cpus));
  return details;
}

}  // namespace psched::slurm_commands
