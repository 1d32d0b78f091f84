// scontrol: shows jobs and the host, and holds, releases, requeues or changes jobs.
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "config/spelling.h"
#include "config/text.h"
#include "config/version.h"
#include "kernel_iface/clock.h"
#include "psched/protocol/task_names.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/dependencies.h"
#include "psched/slurm_commands/environment.h"
#include "psched/slurm_commands/gpus.h"
#include "psched/slurm_commands/job_fields.h"
#include "psched/slurm_commands/session.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

constexpr std::string_view kScontrolUsage = R"([OPTIONS] COMMAND
  show job [ID], show partition [NAME], show node [NAME], show config,
  show hostnames [LIST], hold IDS, release IDS, requeue IDS, ping, version,
  update JobId=ID [TimeLimit= ArrayTaskThrottle= Nice= JobName= Dependency=])";

void print_record(const Words& lines, const Arguments& arguments) {
  const bool is_one_line = arguments.has("--oneliner");
  print(fmt::format("{}{}", fmt::join(lines, is_one_line ? " " : "\n   "),
                    is_one_line ? "\n" : "\n\n"));
}

int show_jobs(const std::string& id, const Arguments& arguments) {
  const Selection selection{.ids = parse_job_ids(id)};
  Session session;
  const Host host = session.host();
  const auto jobs = session.jobs(selection, true);
  std::vector<JobRow> rows = select_rows(jobs, selection, host.name, kernel::wall_now());
  std::erase_if(rows, std::mem_fn(&JobRow::is_forgotten));
  if (rows.empty() && !selection.ids.empty()) throw unknown_job(selection.ids.front());
  if (rows.empty()) print("No jobs in the system\n");
  for (const JobRow& row : rows) print_record(job_record(row), arguments);
  return 0;
}

int show_partitions(const std::string& name, const Arguments& arguments) {
  const Host host = Session().host();
  if (!name.empty() && host.partition(name) == nullptr) {
    print(fmt::format("Partition {} not found\n", printable(name)));
    return 1;
  }
  for (const HostPartition& each : host.partitions) {
    if (!name.empty() && each.name != name) continue;
    print_record(
        {"PartitionName=" + each.name, "AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL",
         fmt::format("AllocNodes=ALL Default={} QoS=N/A",
                     each.name == kDefaultPartition ? "YES" : "NO"),
         "DefaultTime=NONE DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden=NO",
         "MaxNodes=1 MaxTime=UNLIMITED MinNodes=0 LLN=NO MaxCPUsPerNode=UNLIMITED",
         "Nodes=" + host.name, fmt::format("State=UP TotalCPUs={} TotalNodes=1", each.cpus),
         "DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED",
         fmt::format("TRES=cpu={},mem={}M,node=1", each.cpus, each.memory / kMiB)},
        arguments);
  }
  return 0;
}

int show_node(const std::string& name, const Arguments& arguments) {
  const Host host = Session().host();
  if (!name.empty() && !host.is_called(name)) {
    print(fmt::format("Node {} not found\n", printable(name)));
    return 1;
  }
  const HostPartition& all = host.partitions.front();
  std::string state(all.state());
  std::ranges::transform(state, state.begin(),
                         [](unsigned char letter) { return std::toupper(letter); });
  Words partitions;
  for (const HostPartition& each : host.partitions) partitions.push_back(each.name);
  print_record(
      {fmt::format("NodeName={} CoresPerSocket={}", host.name, all.cores),
       fmt::format("CPUAlloc={0} CPUEfctv={1} CPUTot={1}", all.busy_cpus, all.cpus),
       "AvailableFeatures=(null)", "ActiveFeatures=(null)", "Gres=" + describe_gres(host, false),
       fmt::format("NodeAddr={0} NodeHostName={0} Version={1}", host.name, kSlurmVersion),
       fmt::format("RealMemory={} AllocMem={} FreeMem={} Sockets=1 Boards=1", all.memory / kMiB,
                   all.charged_memory / kMiB, all.free_memory() / kMiB),
       fmt::format("State={} ThreadsPerCore={}", state, all.threads_per_core()),
       fmt::format("Partitions={}", fmt::join(partitions, ",")),
       fmt::format("CfgTRES=cpu={},mem={}M", all.cpus, all.memory / kMiB)},
      arguments);
  return 0;
}

int show_config(const std::string& /*name*/, const Arguments& /*arguments*/) {
  const auto line = [](std::string_view name, const auto& value) {
    print(fmt::format("{:23} = {}\n", name, value));
  };
  Session session;
  const Host host = session.host();
  print(fmt::format("Configuration data as of {}\n", format_moment(kernel::wall_now())));
  // Tools use sacct only if this is not accounting_storage/none.
  line("AccountingStorageType", "accounting_storage/psched");
  line("ClusterName", kDefaultPartition);
  line("JobRequeue", 0);
  line("KillWait", session.parameter("/Gang/SlurmKillGraceSeconds") + " sec");
  line("MaxArraySize", protocol::kMostTasks);
  line("MinJobAge", fmt::format("{} sec", kShownAfterEnd / std::chrono::seconds(1)));
  line("MpiDefault", "pmix");
  line("PSCHED_VERSION", version());
  line("SchedulerType", "sched/psched");
  line("SlurmctldHost[0]", host.name);
  line("SLURM_VERSION", kSlurmVersion);
  return 0;
}

int show_hostnames(const std::string& list, const Arguments& /*arguments*/) {
  const Words hosts = expand_hosts(
      list.empty() ? value_in(own_environment(), "SLURM_JOB_NODELIST").value_or("") : list);
  if (hosts.empty()) complain("there is no list of hosts; give one, or run this inside a job");
  for (const std::string& host : hosts) print(host + '\n');
  return 0;
}

bool is_short_for(std::string_view typed, std::string_view word, std::size_t least) {
  return typed.size() >= least && word.starts_with(lowered(typed));
}

int show(const Arguments& arguments) {
  const Words& words = arguments.operands;
  if (words.size() < 2 || words.size() > 3)
    throw UsageError("show takes a kind of thing, and at most one name");
  const std::size_t equals = words[1].find('=');
  const std::string kind = words[1].substr(0, equals);
  std::string name = words.size() > 2 ? words[2] : "";
  if (equals != std::string::npos) name = words[1].substr(equals + 1);
  for (const auto& [word, action] : {std::pair{"jobs", &show_jobs},
                                     {"jobid", &show_jobs},
                                     {"partitions", &show_partitions},
                                     {"partitionname", &show_partitions},
                                     {"nodes", &show_node},
                                     {"nodename", &show_node},
                                     {"configuration", &show_config},
                                     {"hostnames", &show_hostnames}}) {
    if (is_short_for(kind, word, 1)) return action(name, arguments);
  }
  throw UsageError("'show {}' cannot be honoured: psched has no such record", excerpt(kind));
}

int steer_jobs(const Words& words, protocol::JobOrder order) {
  if (words.size() < 2) throw UsageError("{} needs a job's id", words[0]);
  Session session;
  // A job that requeues itself is sent SIGTERM at once, and must still see this command succeed.
  if (order == protocol::JobOrder::requeue) static_cast<void>(std::signal(SIGTERM, SIG_IGN));
  int status = 0;
  for (const std::string& word : std::span(words).subspan(1)) {
    const bool has_key = lowered(word).starts_with("job=") || lowered(word).starts_with("jobid=");
    for (const protocol::TaskRef& ref :
         parse_job_ids(word.substr(has_key ? word.find('=') + 1 : 0))) {
      try {
        session.steer({ref, order});
      } catch (const client::Refusal& refusal) {
        complain(refusal.cause() == protocol::Cause::unknown ? unknown_job(ref).what()
                                                             : refusal.what());
        status = 1;
      }
    }
  }
  return status;
}

// "+30" and "-30" are from the limit that it has.
Duration new_time_limit(const protocol::JobStatus& job, std::string_view text) {
  if (!text.starts_with('+') && !text.starts_with('-')) return parse_time_limit(text);
  if (!job.time_limit) throw Error("job {} has no time limit to add to or take from", job.id);
  const Duration change = parse_time_limit(text.substr(1));
  if (text.starts_with('-') && change >= *job.time_limit)
    throw Error("that would leave job {} no time", job.id);
  return text.starts_with('+') ? *job.time_limit + change : *job.time_limit - change;
}

void set_field(protocol::AmendJob& change, const protocol::JobStatus& job, const std::string& key,
               const std::string& value) {
  if (is_short_for(key, "timelimit", 5)) {
    change.time = new_time_limit(job, value);
  } else if (is_short_for(key, "arraytaskthrottle", 10)) {
    change.throttle = parse_integer(value, 0, INT32_MAX);
  } else if (key == "name" || key == "jobname") {
    change.name = value;
  } else if (key == "nice") {
    change.priority = -static_cast<int>(parse_integer(value, -INT32_MAX, INT32_MAX));
  } else if (is_short_for(key, "dependency", 3)) {
    const Dependencies dependencies = parse_dependencies(value);
    if (dependencies.is_singleton) throw Error("singleton can only be given at submission");
    change.dependencies = dependencies.of_jobs;
  } else {
    throw UsageError(
        "'{}' cannot be changed; TimeLimit, ArrayTaskThrottle, Nice, JobName and Dependency can",
        excerpt(key));
  }
}

int update_jobs(const Words& words) {
  std::vector<protocol::TaskRef> refs;
  std::vector<std::pair<std::string, std::string>> fields;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    const std::size_t equals = word->find('=');
    std::string key = lowered(word->substr(0, equals));
    if (equals == std::string::npos && std::next(word) == words.end())
      throw UsageError("'{}' needs a value, as in TimeLimit=30", excerpt(*word));
    std::string value = equals == std::string::npos ? *++word : word->substr(equals + 1);
    if (key.ends_with('+') || key.ends_with('-')) {
      value.insert(value.begin(), key.back());
      key.pop_back();
    }
    is_short_for(key, "jobid", 3) ? void(refs = parse_job_ids(value))
                                  : void(fields.emplace_back(key, value));
  }
  if (refs.empty())
    throw UsageError("update cannot be honoured without JobId=: only jobs can be changed");
  Session session;
  for (const protocol::TaskRef& ref : refs) {
    const auto jobs = session.jobs({.ids = {ref.job}, .ended = true});
    if (jobs.empty()) throw unknown_job(ref);
    if (!ref.indices.empty())
      throw Error("only a whole array can be changed; name job {}", ref.job);
    protocol::AmendJob change{ref.job};
    for (const auto& [key, value] : fields) set_field(change, jobs.front(), key, value);
    session.amend(change);
  }
  return 0;
}

int scontrol(Arguments& arguments) {
  const Words& words = arguments.operands;
  if (words.empty()) throw UsageError("there is no prompt; give a command, such as 'show job'");
  const std::string verb = lowered(words[0]);
  if (is_short_for(verb, "show", 3)) return show(arguments);
  if (verb == "hold" || verb == "uhold") return steer_jobs(words, protocol::JobOrder::hold);
  if (is_short_for(verb, "release", 3)) return steer_jobs(words, protocol::JobOrder::release);
  if (is_short_for(verb, "requeue", 3)) return steer_jobs(words, protocol::JobOrder::requeue);
  if (is_short_for(verb, "update", 2)) return update_jobs(words);
  if (verb == "ping") {
    print(fmt::format("Slurmctld(primary) at {} is UP\n", Session().host().name));
  } else if (is_short_for(verb, "version", 4)) {
    print(fmt::format("slurm {}\n", kSlurmVersion));
  } else {
    throw UsageError("'{}' cannot be honoured: it is not among psched's commands", excerpt(verb));
  }
  return 0;
}

}  // namespace

Command scontrol_command() {
  return {
      "scontrol",
      kScontrolUsage,
      {{"-o --oneliner", "", "One line for each record"},
       {"-a -d --all --details --local --hide", "", "all that is known is shown", Option::needless},
       {"-Q --quiet", "", "nothing else is printed", Option::needless},
       {"-M --clusters --cluster", "NAMES", "there is one cluster", Option::needless},
       {"-v --verbose", "", "there is no more to say", Option::needless},
       {"--json --yaml", "", "use --oneliner", Option::refused}},
      scontrol};
}

}  // namespace psched::slurm_commands
