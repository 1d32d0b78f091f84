#include "psched/launch/mpiexec/option_table.h"

#include <array>
#include <utility>

#include "config/error.h"
#include "config/option_help.h"
#include "config/text.h"
#include "psched/launch/mpiexec/hosts.h"
#include "psched/launch/mpiexec/placement.h"

namespace psched::mpiexec {
namespace {

template <bool Job::*field>
void set_flag(const Use& use) {
  use.job.*field = true;
}

std::string assignment(std::string_view name, std::string_view value) {
  if (name.empty() || name.find('=') != std::string_view::npos) {
    throw Error("'{}' is not the name of a variable", excerpt(name));
  }
  return fmt::format("{}={}", name, value);
}

void export_variable(const Use& use) {
  std::vector<std::string>& environment = use.program().environment;
  const std::size_t equals = use.value.find('=');
  const std::string name(use.value.substr(0, equals));
  const char* inherited = use.around.getenv(name.c_str());
  if (equals != std::string_view::npos) {
    environment.push_back(assignment(name, use.value.substr(equals + 1)));
  } else if (inherited == nullptr && !name.ends_with('*')) {
    use.warn(fmt::format("{} is ignored: that variable is not set", excerpt(name)));
  } else if (inherited != nullptr && name == "OMP_NUM_THREADS") {
    // In a PBS job aprun may drop this one. The rest are inherited, and so stay out of `ps`.
    environment.push_back(assignment(name, inherited));
  }
}

void set_mca(const Use& use) {
  const auto begins = [&](std::string_view stem) { return use.value.starts_with(stem); };
  if (use.value == "rmaps_base_oversubscribe") {
    use.job.oversubscribe = parse_bool(use.second_value);
    return;
  }
  constexpr std::array kLaunchers = {"plm", "ras", "rmaps", "schizo", "hwloc_base_binding_policy"};
  if (std::ranges::any_of(kLaunchers, begins)) {
    return use.warn(fmt::format("{} is ignored: psched starts, places and binds the processes",
                                excerpt(use.value)));
  }
  use.job.environment.push_back("OMPI_MCA_" + assignment(use.value, use.second_value));
}

void set_input(const Use& use) {
  if (use.value != "0" && use.value != "none") {
    throw Error("only rank 0 can have standard input; give 0 or none");
  }
  use.job.no_input = use.value == "none";
}

void set_timeout(const Use& use) {
  // Hydra writes no limit as -1.
  use.job.timeout =
      static_cast<unsigned>(std::max<std::int64_t>(parse_integer(use.value, -1, 1 << 30), 0));
}

void keep_lines_whole(const Use& use) {
  use.job.flags.emplace_back("-T");
  use.warn("adds no labels, and only keeps lines whole; $ALPS_APP_PE is a process's rank");
}

constexpr std::string_view kOneHost = "psched launches on this host alone";
constexpr std::string_view kOwnLauncher = "it is for the MPI's own launcher";
constexpr std::string_view kWholeEnvironment = "every process gets the whole environment";
constexpr std::string_view kPlainOutput =
    "all processes write straight to standard output and error";
constexpr std::string_view kOrder = "ranks are numbered in the order of their CPUs";
constexpr std::string_view kFailure = "a process that fails ends the rest";
constexpr std::string_view kDebugger =
    "put the debugger before the program, as in '-n 2 gdb -batch -ex run ./model'";

using enum Option::Fate;

// clang-format off
constexpr auto kOptions = std::to_array<Option>({
  {honoured, "-n -np -c", "N", "Number of processes (default 1, or a Slurm job's tasks)",
   [](const Use& use) { use.program().count = parse_count(use.value); }},
  {honoured, "-ppn -N -npernode", "N", "Processes on this host; the default for -n",
   [](const Use& use) { use.job.per_host = parse_count(use.value); }},
  {honoured, "-pernode", "", "As -ppn 1", [](const Use& use) { use.job.per_host = 1; }},
  {honoured, "-H -host -hosts", "LIST", "Must name only this host", check_host_list},
  {honoured, "-f -hostfile -machinefile -default-hostfile", "FILE", "Must name only this host",
   check_host_file},

  {honoured, "--cpus-per-proc --cpus-per-rank", "N", "CPUs for each process",
   [](const Use& use) { use.program().placement.depth = parse_count(use.value); }},
  {honoured, "-gpus-per-proc", "N", "GPUs for each process",
   [](const Use& use) { use.job.flags.push_back(fmt::format("--gpus-per-pe={}", use.value)); }},
  {honoured, "--map-by", "POLICY",
   "slot, core, hwthread, node or ppr:N:UNIT; :PE=N gives each process N CPUs",
   [](const Use& use) { map_by(use, use.value); }},
  {honoured, "--ppr", "N:UNIT", "As --map-by ppr:N:UNIT",
   [](const Use& use) { map_by(use, fmt::format("ppr:{}", use.value)); }},
  {honoured, "-npersocket", "N", "As --map-by ppr:N:socket",
   [](const Use& use) { map_by(use, fmt::format("ppr:{}:socket", use.value)); }},
  {honoured, "-bycore", "", "As --map-by core", [](const Use& use) { map_by(use, "core"); }},
  {honoured, "--bind-to -binding", "UNIT", "core, hwthread, numa, socket or none",
   [](const Use& use) { bind_to(use, use.value); }},
  {honoured, "--bind-to-core", "", "As --bind-to core",
   [](const Use& use) { bind_to(use, "core"); }},
  {honoured, "--bind-to-socket", "", "As --bind-to socket",
   [](const Use& use) { bind_to(use, "socket"); }},
  {honoured, "--cpu-set --cpu-list", "LIST", "Run on these CPUs, as Linux numbers them",
   [](const Use& use) { use.job.cpus = parse_id_list(use.value); }},
  {honoured, "--oversubscribe", "", "If there are too few CPUs, the processes share them",
   set_flag<&Job::oversubscribe>},
  {honoured, "--use-hwthread-cpus", "", "Use every hardware thread of a core",
   set_flag<&Job::threads_are_cpus>},

  {honoured, "-wdir -wd", "DIR", "This program's working directory",
   [](const Use& use) { use.program().directory = use.value; }},
  {honoured, "-x", "NAME[=VALUE]", "Set a variable for this program", export_variable},
  {honoured, "-env", "NAME VALUE", "The same", [](const Use& use) {
     use.program().environment.push_back(assignment(use.value, use.second_value)); }},
  {honoured, "-genv", "NAME VALUE", "Set a variable for every program", [](const Use& use) {
     use.job.environment.push_back(assignment(use.value, use.second_value)); }},
  {honoured, "--mca --gmca --omca --gomca", "NAME VALUE",
   "Set OMPI_MCA_NAME for every program", set_mca},
  {honoured, "--pmixmca --gpmixmca", "NAME VALUE", "Set PMIX_MCA_NAME for every program",
   [](const Use& use) {
     use.job.environment.push_back("PMIX_MCA_" + assignment(use.value, use.second_value)); }},

  {honoured, "--timeout", "SECONDS", "Limit on time in slices (default $MPIEXEC_TIMEOUT)",
   set_timeout},
  {honoured, "--stdin", "0|none", "Who gets standard input", set_input},
  {honoured, "--merge-stderr-to-stdout", "", "Send standard error to standard output",
   set_flag<&Job::merges_errors>},
  {honoured, "--tag-output -l -prepend-rank", "", "Keep output lines whole; they get no labels",
   keep_lines_whole},
  {honoured, "--report-bindings --display-map", "", "Print each process's place at the start",
   [](const Use& use) { use.job.flags.emplace_back("--debug=1"); }},
  {honoured, "--do-not-launch", "", "Say where the processes would go, and start nothing",
   [](const Use& use) { use.job.flags.emplace_back("--dry-run"); }},
  {honoured, "-q --quiet", "", "Have aprun print only fatal messages",
   [](const Use& use) { use.job.flags.emplace_back("-q"); }},
  {honoured, "-h --help", "", "Print this help and exit", set_flag<&Job::help>},
  {honoured, "-V --version -info", "", "Print the version and exit", set_flag<&Job::version>},

  {needless, "--allow-run-as-root", "", "Root needs no leave"},
  {needless, "--nooversubscribe", "", "Each process has a CPU of its own"},
  {needless, "-genvall -envall", "", kWholeEnvironment},
  {needless, "-bynode -byslot -s --preload-binary --noprefix --do-not-resolve -novm -enable-x "
   "-disable-x -disable-hostname-propagation", "", kOneHost},
  {needless, "--launch-agent -launcher-exec -bootstrap-exec -order-nodes -localhost",
   "VALUE", kOneHost},
  {needless, "--disable-recovery", "", kFailure},

  {ignored, "-genvnone -envnone", "", kWholeEnvironment},
  {ignored, "-genvlist -envlist", "LIST", kWholeEnvironment},
  {ignored, "--rank-by", "UNIT", kOrder},
  {ignored, "-membind", "POLICY", "memory comes from a process's own NUMA node while that has any"},
  {ignored, "--timestamp-output", "", kPlainOutput},
  {ignored, "--output -prepend-pattern", "VALUE", kPlainOutput},
  {ignored, "--display", "WHAT", "--report-bindings prints each process's place"},
  {ignored, "--prefix", "DIR", "set PATH and LD_LIBRARY_PATH yourself"},
  {ignored, "-usize", "N", "the universe is as large as the world"},
  {ignored, "-iface --preload-files", "VALUE", kOneHost},
  {ignored, "-v -verbose -d --debug-devel --debug-daemons --debug-daemons-file "
   "--leave-session-attached --display-allocation --display-devel-allocation --display-devel-map "
   "--display-diffable-map --display-topo --show-progress --get-stack-traces "
   "--report-state-on-timeout --report-child-jobs-separately -print-all-exitcodes -profile "
   "-pmi-port", "", kOwnLauncher},
  {ignored, "-launcher -bootstrap -rmk -demux -topolib --personality --report-pid --report-uri "
   "--runtime-options", "VALUE", kOwnLauncher},
  {ignored, "--prtemca", "NAME VALUE", kOwnLauncher},

  {refused, "--app -configfile", "", "put the programs on the command line, with ':' between them"},
  {refused, "--output-filename -outfile-pattern -errfile-pattern", "",
   "have each process redirect its own, as in sh -c 'exec ./model >out.$ALPS_APP_PE'"},
  {refused, "-xml -xml-file", "", kPlainOutput},
  {refused, "-am -tune", "", "give its parameters with --mca and -x"},
  {refused, "-rf --rankfile", "", "give the ranks' CPUs in order with --cpu-set"},
  {refused, "--path", "", "give the program's path, or add the folder to PATH"},
  {refused, "--set-cwd-to-session-dir", "", "give a directory with -wdir"},
  {refused, "--nolocal -skip-launch-node", "", kOneHost},
  {refused, "--enable-recovery --continuous --max-restarts --with-ft -disable-auto-cleanup",
   "", kFailure},
  {refused, "--ompi-server -nameserver --hnp --dvm", "", "applications cannot join each other"},
  {refused, "--debug --debugger -tv -xterm", "", kDebugger},
});
// clang-format on

constexpr std::string_view kHelpOpening =
    R"(Launch an MPI application under psched, with Open MPI's or MPICH's options
Usage: {} [OPTIONS] PROGRAM [ARGS] [: [OPTIONS] PROGRAM [ARGS]]...

Options:
)";

constexpr std::string_view kHelpClosing = R"(
Any option may have one dash or two. The two MPIs' other options are accepted if
they change nothing on one host, named in a warning if the run can do without
them, and refused if it cannot. The exit status is aprun's.
)";

}  // namespace

std::span<const Option> options() { return kOptions; }

std::string help_text(std::string_view command) {
  std::string text = fmt::format(kHelpOpening, command);
  for (const Option& option : kOptions) {
    if (option.fate == honoured) text += option_help(option.names, option.values, option.text);
  }
  return text += kHelpClosing;
}

}  // namespace psched::mpiexec
