// sinfo: describes the host, a line for each partition.
#include <algorithm>
#include <cstdlib>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/slurm_commands/columns.h"
#include "psched/slurm_commands/command.h"
#include "psched/slurm_commands/gpus.h"
#include "psched/slurm_commands/session.h"
#include "psched/slurm_commands/spellings.h"

namespace psched::slurm_commands {
namespace {

Options sinfo_options() {
  // clang-format off
  return {
    {"-p --partition", "NAMES", "These partitions"},
    {"-n --nodes", "HOSTS", "Nothing, unless this host is among them"},
    {"-t --states", "STATES", "Those that are idle, mixed, allocated or drained"},
    {"-o --format", "FORMAT", "As in '%P %c %m'"},
    {"-O --Format", "FIELDS", "As in partition,cpus:6"},
    {"-N --Node", "", "The node's name first"},
    {"-s --summarize", "", "Counts of nodes in place of a state"},
    {"-l --long", "", "More columns"},
    {"-h --noheader", "", "No headings"},
    {"-a -e -r --all --exact --responding --local --hide --noconvert", "", "that is always so", Option::needless},
    {"-M --clusters --cluster", "NAMES", "there is one cluster", Option::needless},
    {"-S --sort", "FIELDS", "the default partition always comes first", Option::needless},
    {"-v --verbose", "", "there is no more to say", Option::needless},
    {"-d -R -T --dead --list-reasons --reservation", "", "see xtprocadmin and apstat -r", Option::refused},
    {"-i --iterate", "SECONDS", "use watch", Option::refused},
    {"--json --yaml", "", "use -o", Option::refused},
  };
  // clang-format on
}

struct HostRow {
  const Host& host;
  const HostPartition& part;
};

using Part = const HostRow&;

std::string short_state(Part row) {
  const std::string_view state = row.part.state();
  return std::string(state.substr(0, state == "mixed" ? 3 : 5));
}

std::string node_counts(Part row) {
  const bool is_up = row.part.state() != "drained";
  const bool is_idle = row.part.state() == "idle";
  return fmt::format("{:d}/{:d}/{:d}/1", is_up && !is_idle, is_idle, !is_up);
}

std::string cpu_counts(Part row) {
  const HostPartition& part = row.part;
  return fmt::format("{}/{}/{}/{}", part.busy_cpus, part.cpus - part.busy_cpus - part.down_cpus,
                     part.down_cpus, part.cpus);
}

std::string load_average(Part /*row*/) {
  double load = 0;
  getloadavg(&load, 1);
  return fmt::format("{:.2f}", load);
}

std::string host_of(Part row) { return row.host.name; }
std::string megabytes(Bytes size) { return std::to_string(size / kMiB); }

// clang-format off
constexpr auto kHostFields = std::to_array<Field<HostRow>>({
  {{'P', "Partition", "PARTITION"}, [](Part row) { return row.part.name + (row.part.name == kDefaultPartition ? "*" : ""); }},
  {{'R', "PartitionName", "PARTITION"}, [](Part row) { return row.part.name; }},
  {{'N', "NodeList", "NODELIST"}, host_of},
  {{'n', "NodeHost", "HOSTNAMES"}, host_of},
  {{'o', "NodeAddr", "NODE_ADDR"}, host_of},
  {{'t', "StateCompact", "STATE"}, short_state},
  {{'T', "StateLong", "STATE"}, [](Part row) { return std::string(row.part.state()); }},
  {{'F', "NodeAIOT", "NODES(A/I/O/T)"}, node_counts},
  {{'A', "NodeAI", "NODES(A/I)"}, [](Part row) { return node_counts(row).substr(0, 3); }},
  {{'c', "CPUs", "CPUS"}, [](Part row) { return std::to_string(row.part.cpus); }},
  {{'C', "CPUsState", "CPUS(A/I/O/T)"}, cpu_counts},
  {{'Y', "Cores", "CORES"}, [](Part row) { return std::to_string(row.part.cores); }},
  {{'Z', "Threads", "THREADS"}, [](Part row) { return std::to_string(row.part.threads_per_core()); }},
  {{'z', "SocketCoreThread", "S:C:T"}, [](Part row) { return fmt::format("1:{}:{}", row.part.cores, row.part.threads_per_core()); }},
  {{'m', "Memory", "MEMORY"}, [](Part row) { return megabytes(row.part.memory); }},
  {{'e', "FreeMem", "FREE_MEM"}, [](Part row) { return megabytes(row.part.free_memory()); }},
  {{0, "AllocMem", "ALLOCMEM"}, [](Part row) { return megabytes(row.part.charged_memory); }},
  {{'a', "Available", "AVAIL"}, [](Part) { return std::string("up"); }},
  {{'l', "Time", "TIMELIMIT"}, [](Part) { return std::string("infinite"); }},
  {{'L', "DefaultTime", "DEFAULTTIME"}, [](Part) { return std::string("n/a"); }},
  {{'D', "Nodes", "NODES"}, [](Part) { return std::string("1"); }},
  {{'X', "Sockets", "SOCKETS"}, [](Part) { return std::string("1"); }},
  {{'s', "Size", "JOB_SIZE"}, [](Part) { return std::string("1"); }},
  {{'w', "Weight", "WEIGHT"}, [](Part) { return std::string("1"); }},
  {{'p', "PriorityTier", "PRIO_TIER"}, [](Part) { return std::string("1"); }},
  {{'I', "PriorityJobFactor", "PRIO_JOB_FACTOR"}, [](Part) { return std::string("1"); }},
  {{'B', "MaxCPUsPerNode", "MAX_CPUS_PER_NODE"}, [](Part) { return std::string("UNLIMITED"); }},
  {{'O', "CPUsLoad", "CPU_LOAD"}, load_average},
  {{0, "GresUsed", "GRES_USED"}, [](Part row) { return describe_gres(row.host, true); }},
  {{'d', "Disk", "TMP_DISK"}, [](Part) { return std::string("0"); }},
  {{'r', "Root", "ROOT"}, [](Part) { return std::string("no"); }},
  {{'h', "OverSubscribe", "OVERSUBSCRIBE"}, [](Part) { return std::string("FORCE"); }},
  {{'g', "Groups", "GROUPS"}, [](Part) { return std::string("all"); }},
  {{'G', "Gres", "GRES"}, [](Part row) { return describe_gres(row.host, false); }},
  {{'f', "Features", "AVAIL_FEATURES"}, [](Part) { return std::string("(null)"); }},
  {{'b', "features_act", "ACTIVE_FEATURES"}, [](Part) { return std::string("(null)"); }},
  {{'E', "Reason", "REASON"}, [](Part) { return std::string("none"); }},
  {{'v', "Version", "VERSION"}, [](Part) { return std::string(kSlurmVersion); }},
  {{'V', "Cluster", "CLUSTER"}, [](Part) { return std::string(kDefaultPartition); }},
});
// clang-format on

std::string host_format(const Arguments& arguments, const Host& host) {
  std::size_t width = std::string_view("PARTITION").size();
  for (const HostPartition& each : host.partitions) width = std::max(width, each.name.size() + 1);
  const bool is_long = arguments.has("--long");
  if (arguments.has("--Node")) {
    return fmt::format("%{}N %.6D %.{}P {}", std::max<std::size_t>(host.name.size(), 9), width,
                       is_long ? "%.11T %4c %.8z %.6m %.8d %.6w %.8f %20E" : "%6t");
  }
  const char* rest = is_long ? "%.10s %.4r %.8h %.10g %.6D %.11T" : "%.6D %.6t";
  return fmt::format("%{}P %.5a %.10l {} %N", width, arguments.has("--summarize") ? "%.16F" : rest);
}

bool is_asked_for(Part row, const Arguments& arguments) {
  const auto any = [](const Words& list, const auto& matches) {
    return list.empty() || std::ranges::any_of(list, matches);
  };
  return any(arguments.list("--partition"),
             [&](const auto& name) { return name == row.part.name; }) &&
         any(expand_hosts(arguments.text("--nodes")),
             [&](const auto& name) { return row.host.is_called(name); }) &&
         any(arguments.list("--states"), [&](const auto& state) {
           return same_letters(state, "all") || row.part.state().starts_with(lowered(state));
         });
}

int sinfo(Arguments& arguments) {
  if (!arguments.operands.empty())
    throw UsageError("'{}' is not an option", excerpt(arguments.operands[0]));
  const Host host = Session().host();
  const Table<HostRow> table(chosen_columns(arguments, host_format(arguments, host)), kHostFields,
                             arguments);
  flush_warnings(arguments);
  if (!arguments.has("--noheader"))
    print((arguments.has("--long") ? date_line() : "") + table.headings());
  // As in Slurm, partitions that the format does not tell apart have one line.
  Words lines;
  for (const HostPartition& partition : host.partitions) {
    const std::string line = table.line({host, partition});
    if (is_asked_for({host, partition}, arguments) && std::ranges::count(lines, line) == 0)
      print(lines.emplace_back(line));
  }
  return 0;
}

}  // namespace

Command sinfo_command() {
  return {"sinfo", "[OPTIONS]\nDescribe the host and its partitions.", sinfo_options(), sinfo};
}

}  // namespace psched::slurm_commands
