#include "psched/slurm_commands/variables.h"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "psched/slurm_commands/login.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {

void describe_job(Environment& environment, const Allocation& allocation,
                  const Arguments& arguments, const Host& host) {
  const auto set = [&](std::string_view names, const auto& value) {
    assign(environment, names, value);
  };
  set("SLURM_JOB_NODELIST SLURM_NODELIST SLURM_SUBMIT_HOST", host.name);
  set("SLURM_JOB_NUM_NODES SLURM_NNODES", 1);
  set("SLURM_NODE_ALIASES", "(null)");
  set("SLURM_JOB_CPUS_PER_NODE", allocation.cpus);
  set("SLURM_TASKS_PER_NODE",
      allocation.counts_tasks ? allocation.tasks : allocation.cpus / allocation.cpus_per_task);
  set("SLURM_CLUSTER_NAME", kDefaultPartition);
  set("SLURM_JOB_PARTITION", allocation.queue);
  set("SLURM_JOB_ACCOUNT", arguments.text("--account", user_name()));
  set("SLURM_JOB_QOS", arguments.text("--qos", kDefaultQos));
  set("SLURM_SUBMIT_DIR", std::filesystem::current_path().string());
  if (allocation.counts_tasks) set("SLURM_NTASKS SLURM_NPROCS", allocation.tasks);
  if (arguments.has("--hint")) set("SLURM_HINT", arguments.text("--hint"));
  if (allocation.one_thread_per_core) set("SLURM_THREADS_PER_CORE", 1);
  if (arguments.has("--overcommit")) set("SLURM_OVERCOMMIT", 1);
  if (const auto early = arguments.read("--signal", parse_early_signal); early && !early->to_script)
    set(kSignalVariable, arguments.text("--signal"));
  // For a login shell, which sets PATH anew.
  set("PSCHED_SLURM_BIN", commands_folder());
  for (const auto& [option, name] : {std::pair{"--ntasks-per-node", "SLURM_NTASKS_PER_NODE"},
                                     {"--cpus-per-task", "SLURM_CPUS_PER_TASK"},
                                     {"--cpus-per-gpu", "SLURM_CPUS_PER_GPU"},
                                     {"--ntasks-per-gpu", "SLURM_NTASKS_PER_GPU"}}) {
    if (const auto count = arguments.read(option, parse_count)) assign(environment, name, *count);
  }
  for (const auto& [option, name] : {std::pair{"--gpus", "SLURM_GPUS"},
                                     {"--gpus-per-node", "SLURM_GPUS_PER_NODE"},
                                     {"--gpus-per-socket", "SLURM_GPUS_PER_SOCKET"},
                                     {"--gpus-per-task", "SLURM_GPUS_PER_TASK"},
                                     {"--gpu-bind", "SLURM_GPU_BIND"}}) {
    if (arguments.has(option)) set(name, arguments.text(option));
  }
  if (const auto memory = arguments.read("--mem-per-gpu", parse_memory))
    set("SLURM_MEM_PER_GPU", *memory / kMiB);
  if (arguments.has("--open-mode"))
    assign(environment, "SLURM_OPEN_MODE", appends(arguments) ? "a" : "t");
  const std::string_view option = arguments.latest({"--mem", "--mem-per-cpu"});
  if (const Bytes memory = arguments.read(option, parse_memory).value_or(0); memory > 0)
    assign(environment, option == "--mem" ? "SLURM_MEM_PER_NODE" : "SLURM_MEM_PER_CPU",
           memory / kMiB);
}

void describe_tasks(Environment& environment, unsigned tasks, unsigned cpus, const Host& host) {
  const auto set = [&](std::string_view names, const auto& value) {
    assign(environment, names, value);
  };
  set("SLURMD_NODENAME SLURM_TOPOLOGY_ADDR", host.name);
  set("SLURM_TOPOLOGY_ADDR_PATTERN", "node");
  set("SLURM_NODEID SLURM_PROCID SLURM_LOCALID", 0);
  set("SLURM_CPUS_ON_NODE", cpus);
  set("SLURM_JOB_UID", getuid());
  set("SLURM_JOB_GID", getgid());
  set("SLURM_JOB_USER", user_name());
  set("SLURM_PRIO_PROCESS", getpriority(PRIO_PROCESS, 0));
  std::string ranks = "0";
  for (unsigned rank = 1; rank < tasks; ++rank) ranks += fmt::format(",{}", rank);
  set("SLURM_GTIDS", ranks);
  if (value_in(environment, "TMPDIR").value_or("").empty()) set("TMPDIR", "/tmp");
}

}  // namespace psched::slurm_commands
