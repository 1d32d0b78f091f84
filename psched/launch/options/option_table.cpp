#include "psched/launch/options/option_table.h"

#include <algorithm>
#include <array>
#include <limits>

#include "config/error.h"
#include "config/option_help.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/launch/options/cpu_list.h"
#include "psched/launch/options/gpu_request.h"
#include "psched/launch/options/node_list.h"

namespace psched::launch {
namespace {

bool abbreviates(std::string_view text, std::string_view word) {
  return !text.empty() && word.starts_with(lowered(text));
}

std::string store_count(unsigned& field, std::string_view text, unsigned least) {
  field = static_cast<unsigned>(parse_integer(text, least, kMaxPes));
  return std::to_string(field);
}

std::string store_text(std::string& field, std::string_view text) {
  if (text.empty()) throw Error("the value is empty");
  return field = text;
}

template <unsigned gang::Part::*field, unsigned least>
std::string set_count(OptionContext to) {
  return store_count(to.segment.part.*field, to.value, least);
}

template <std::string Segment::*field>
std::string set_text(OptionContext to) {
  return store_text(to.segment.*field, to.value);
}

template <bool CommandLine::*field>
std::string set_flag(OptionContext to) {
  to.line.*field = true;
  return "";
}

template <bool gang::Request::*field>
std::string set_request_flag(OptionContext to) {
  to.line.request.*field = true;
  return "";
}

template <std::vector<std::string> gang::Part::*field>
std::string set_labels(OptionContext to) {
  std::vector<std::string>& labels = to.segment.part.*field;
  labels.clear();
  for (const std::string_view label : split(to.value, ',')) {
    store_text(labels.emplace_back(), trim(label));
  }
  if (labels.empty()) throw Error("the value is empty");
  return std::string(to.value);
}

std::string ignore(OptionContext to) { return std::string(to.value); }

std::string ignore_count(OptionContext to) {
  unsigned unused = 0;
  return store_count(unused, to.value, 0);
}

std::string set_checkpoint(OptionContext to) {
  const Duration period = parse_duration(to.value);
  if (period < std::chrono::seconds(1)) throw Error("give at least a second, as in 30m or 6h");
  to.line.checkpoint_every = period;
  return format_duration(period);
}

std::string set_coupling(OptionContext to) {
  using enum gang::Coupling;
  for (const auto& [word, coupling] :
       {std::pair{"yes", coupled}, {"no", independent}, {"auto", measured}}) {
    if (!abbreviates(to.value, word)) continue;
    to.line.coupling = coupling;
    return word;
  }
  throw Error("give yes, no or auto");
}

std::string set_pes(OptionContext to) {
  const std::size_t dash = to.value.find('-', 1);
  if (dash == std::string_view::npos) return set_count<&gang::Part::pes, 1>(to);
  unsigned& least = to.line.request.least_pes;
  store_count(least, to.value.substr(0, dash), 1);
  store_count(to.segment.part.pes, to.value.substr(dash + 1), 1);
  if (least > to.segment.part.pes) throw Error("a range of PEs goes from the fewest to the most");
  return fmt::format("{}-{}", least, to.segment.part.pes);
}

std::string set_binding(OptionContext to) {
  const std::string word = lowered(to.value);
  to.segment.binding = Binding::own;
  if (word == "cpu" || word == "depth" || word == "core" || word == "thread") return "cpu";
  if (word == "numa_node" || word == "numa") {
    to.segment.binding = Binding::numa_node;
    return "numa_node";
  }
  if (word != "none" && word.find_first_of("0123456789x") != 0) {
    throw Error("'{}' is not cpu, depth, core, numa_node, none or a list of CPUs",
                excerpt(to.value));
  }
  if (word == "none" || parse_cpu_list(word, 1, 1).empty()) {
    to.segment.binding = Binding::none;
    return "none";
  }
  return to.segment.cpu_list = word;
}

std::string set_memory(OptionContext to) {
  std::string size = lowered(trim(to.value));
  to.segment.huge_pages = HugePages::no;
  if (size.ends_with("h")) to.segment.huge_pages = HugePages::preferred;
  if (size.ends_with("hs")) to.segment.huge_pages = HugePages::required;
  if (to.segment.huge_pages != HugePages::no) size.resize(size.rfind('h'));
  Bytes& memory = to.segment.part.memory_per_pe;
  const bool unlimited = abbreviates(size, "unlimited");
  memory = unlimited ? 0 : parse_size(size, kMiB);
  if (memory == 0 && !unlimited) throw Error("a PE needs some memory; for no limit say unlimited");
  return fmt::format("{} {}", memory, static_cast<int>(to.segment.huge_pages));
}

gang::GpuRequest& gpus_of(CommandLine& line) {
  return line.request.gpus ? *line.request.gpus : line.request.gpus.emplace();
}

std::string set_gpus(OptionContext to) {
  gang::GpuRequest given = parse_gpus(to.value);
  given.memory = gpus_of(to.line).memory;
  return format_gpus(gpus_of(to.line) = given);
}

std::string set_gpus_per_pe(OptionContext to) {
  std::string meaning = set_gpus(to);
  to.line.gpus_per_pe = gpus_of(to.line).count;
  to.line.splits_gpus = true;
  return meaning;
}

std::string set_gpu_memory(OptionContext to) {
  const Bytes size = gpus_of(to.line).memory = parse_size(to.value, kMiB);
  if (size < kMiB) throw Error("give a size, as in 10G; --gpus gives a whole GPU");
  return std::to_string(size);
}

std::string set_access(OptionContext to) {
  const std::string letter = lowered(to.value.substr(0, 1));
  if (letter != "e" && letter != "s")
    throw Error("'{}' is neither exclusive nor share", excerpt(to.value));
  to.line.request.exclusive = letter == "e";
  return to.line.request.exclusive ? "exclusive" : "share";
}

std::string add_candidates(OptionContext to) {
  // The daemon is asked about each.
  constexpr std::size_t kMostLists = 256;
  if (to.segment.candidates.size() == kMostLists) {
    throw Error("at most {} lists may be given; join some with commas", kMostLists);
  }
  to.segment.candidates.push_back(parse_node_list(to.value));
  return "";
}

std::string set_excluded(OptionContext to) {
  to.segment.excluded = parse_node_list(to.value);
  std::string all = format_ids(to.segment.excluded.nids);
  for (const std::string& name : to.segment.excluded.names) all += "," + name;
  return all;
}

std::string set_numa_list(OptionContext to) {
  const auto nodes = parse_ids<NumaSet>(to.value);
  if (nodes.empty()) throw Error("the list is empty");
  to.segment.part.numa = nodes;
  return format_ids(nodes);
}

std::string add_variable(OptionContext to) {
  const std::size_t equals = to.value.find('=');
  if (equals == 0 || equals == std::string_view::npos) {
    throw Error("'{}' is not NAME=value", excerpt(to.value));
  }
  to.line.environment.emplace_back(to.value);
  return "";
}

// As in ALPS, zero means no limit.
std::string store_limit(std::optional<Duration>& field, std::string_view text) {
  const Duration limit = abbreviates(text, "unlimited") ? Duration{} : parse_duration(text);
  if (limit > Duration{}) field = limit;
  return std::to_string(limit.count());
}

std::string set_core_size(OptionContext to) {
  constexpr std::string_view kName = "core=";
  if (!lowered(to.value).starts_with(kName)) {
    throw Error("'{}' is not core=SIZE or core=unlimited", excerpt(to.value));
  }
  const std::string_view text = to.value.substr(kName.size());
  const Bytes size =
      abbreviates(text, "unlimited") ? std::numeric_limits<Bytes>::max() : parse_size(text, 1);
  to.line.core_size = size;
  return std::to_string(size);
}

std::string set_priority(OptionContext to) {
  using Limits = std::numeric_limits<int>;
  int& priority = to.line.request.priority;
  priority = static_cast<int>(parse_integer(to.value, Limits::min(), Limits::max()));
  return std::to_string(priority);
}

std::string set_debug(OptionContext to) {
  const std::int64_t mask = parse_integer(to.value, 0, 7);
  to.line.debug = mask != 0;
  return std::to_string(mask);
}

std::string set_adapt(OptionContext to) {
  std::string way = lowered(to.value);
  if (way != "sleep" && way != "spawn")
    throw Error("'{}' is neither sleep nor spawn", excerpt(to.value));
  to.line.spawn = way == "spawn";
  return way;
}

template <bool JobWords::*field>
std::string set_job_flag(OptionContext to) {
  to.line.job.*field = true;
  return "";
}

template <std::string JobWords::*field>
std::string set_job_text(OptionContext to) {
  return store_text(to.line.job.*field, to.value);
}

template <std::vector<std::string> JobWords::*field>
std::string add_job_text(OptionContext to) {
  return store_text((to.line.job.*field).emplace_back(), to.value);
}

std::string set_retries(OptionContext to) {
  constexpr unsigned kMostRetries = 1000;
  to.line.job.retries = static_cast<unsigned>(parse_integer(to.value, 0, kMostRetries));
  return std::to_string(to.line.job.retries);
}

std::string set_throttle(OptionContext to) {
  to.line.job.throttle = static_cast<unsigned>(parse_integer(to.value, 1, INT32_MAX));
  return std::to_string(to.line.job.throttle);
}

std::string set_script_role(OptionContext to) {
  to.line.role = Role::script;
  to.line.offers_mpi = false;
  return "";
}

constexpr bool kForJob = true;

using gang::Part;
using gang::Request;
using enum Option::Scope;

// clang-format off
constexpr auto kOptions = std::to_array<Option>({
  {"Shape", "-n --pes", "N", each_program,
   "Number of PEs (default 1). A range, as in 2-8, makes the application malleable", set_pes},
  {"", "-d --cpus-per-pe --depth", "N", each_program,
   "CPUs for each PE (default 1)", set_count<&Part::depth, 1>},
  {"", "-N --pes-per-node", "N", each_program,
   "PEs on each node; on each host if it comes with -S or is too large for any node",
   set_count<&Part::pes_per_node, 0>},
  {"", "-S --pes-per-numa-node", "N", each_program,
   "PEs on each NUMA node", set_count<&Part::pes_per_numa, 0>},
  {"", "-j --cpus-per-cu", "N", each_program,
   "Hardware threads to use in each core; 0 is all", set_count<&Part::threads_per_core, 0>},
  {"", "-m --memory-per-pe", "SIZE", each_program,
   "Resident memory that each PE claims and is limited to: megabytes, a size with K, M or G, or "
   "unlimited. A final h asks for huge pages and hs insists on them. -m exclusive is -F exclusive",
   set_memory},
  {"", "--msp", "", once,
   "Make -d count MSPs: aligned groups of CPUs in a node", set_request_flag<&Request::msp>},
  {"", "-A --accelerated", "", once,
   "Adjacent nodes, with a power of two of PEs on each", set_request_flag<&Request::accelerated>},
  {"", "-B --batch-args", "", once,
   "Take -n, -N, -d and -m from the batch job", set_flag<&CommandLine::from_batch_job>},
  {"", "--one-program", "", once,
   "A ':' after the program is one of its arguments", set_flag<&CommandLine::one_program>},
  {"", "--oversubscribe", "", once,
   "If there are too few CPUs for the PEs, they share them", set_flag<&CommandLine::oversubscribe>},
  {"", "--adapt", "WAY", once,
   "What a malleable application's idle PEs do: sleep (default), or spawn, under which they start "
   "and exit (Open MPI only)", set_adapt},

  {"GPUs", "--gpus", "[TYPE:]N", once,
   "Whole GPUs, which all PEs see. TYPE is any part of their name, as in a100:2", set_gpus},
  {"", "--gpus-per-pe", "[TYPE:]N", once, "So many for each PE, which sees only its own",
   set_gpus_per_pe},
  {"", "--gpu-mem", "SIZE", once,
   "A part of a GPU, which others may share. It is ended if it outgrows that", set_gpu_memory},
  {"", "--parkable", "", once,
   "Its one GPU may be lent to a short application, while it waits in the host's memory",
   set_request_flag<&Request::parkable>},

  {"Place", "-L --node-list", "LIST", any_number,
   "Candidate nodes, as in 1,4-7: decimal, octal, hex, or names. Of several lists, the first that "
   "has room is used", add_candidates},
  {"", "-l --node-list-file", "FILE", each_program,
   "Read the candidate nodes from a file", set_text<&Segment::node_file>},
  {"", "-E --exclude-node-list", "LIST", each_program, "Nodes to avoid", set_excluded},
  {"", "-sl --sl --numa-node-list", "LIST", each_program, "NUMA nodes to use", set_numa_list},
  {"", "-sn --sn --numa-nodes-per-node", "N", each_program,
   "How many NUMA nodes to use", set_count<&Part::numa_per_node, 1>},
  {"", "-h --hard-label", "LABELS", each_program,
   "Use only nodes with these labels", set_labels<&Part::hard_labels>},
  {"", "-s --soft-label", "LABELS", each_program,
   "Prefer nodes with these labels", set_labels<&Part::soft_labels>},
  {"", "-a --architecture", "ARCH", each_program, "The type of node",
   [](OptionContext to) { return lowered(store_text(to.segment.part.architecture, to.value)); }},
  {"", "-F --access-mode", "MODE", once,
   "share (default), or exclusive: no other application on its nodes", set_access},
  {"", "-r --specialized-cpus", "N", once, "CPUs of each node to leave to the system",
   [](OptionContext to) { return store_count(to.line.request.specialized_cpus, to.value, 0); }},
  {"", "--partition", "NAME", once, "The partition to run in",
   [](OptionContext to) { return store_text(to.line.request.partition, to.value); }},

  {"Binding", "-cc --cc --cpu-binding", "HOW", each_program,
   "cpu (default), depth or core: each PE on its own CPUs. numa_node: on the application's CPUs "
   "in its NUMA node. none: on any of the application's CPUs. A list, as in 0,2 or 0-1:4-5: on "
   "these CPUs, with colons between PEs", set_binding},
  {"", "-cp --cp", "FILE", each_program,
   "Read a -cc list from a file, a line for each PE", set_text<&Segment::cpu_file>},
  {"", "-ss --ss --strict-memory-containment", "", once,
   "A PE gets memory only from its own NUMA node", set_request_flag<&Request::strict_memory>},

  {"Limits", "--time", "TIME", once,
   "Limit on time in slices, as in 90, 10m or 1:30:00; also the estimate for backfill",
   [](OptionContext to) { return store_limit(to.line.request.time, to.value); }},
  {"", "-t --cpu-time-limit", "SECONDS", once, "Limit on each process's CPU time",
   [](OptionContext to) { return store_limit(to.line.cpu_time, to.value); }},
  {"", "-c", "core=SIZE", once,
   "Limit on core files: bytes, a size with K, M or G, or unlimited", set_core_size},
  {"", "--priority", "N", once,
   "Higher goes first (default 0). Only administrators may go above 0", set_priority},
  {"", "--gang", "yes|no|auto", once,
   "Whether it takes turns on shared CPUs; by default that is measured", set_coupling},
  {"", "--checkpoint", "TIME", once,
   "Save an image this often, as in 6h, to resume from after a crash", set_checkpoint},

  {"Environment and output", "-e --environment-override --env", "NAME=VALUE", any_number,
   "Set a variable for every PE; may be repeated", add_variable},
  {"", "--wdir", "DIR", each_program, "The PEs' working directory", set_text<&Segment::directory>},
  {"", "-T --sync-output", "", once,
   "Keep each PE's output lines whole", set_flag<&CommandLine::whole_lines>},
  {"", "-q --quiet --silent", "", once, "Print only fatal messages", set_flag<&CommandLine::quiet>},
  {"", "-D --debug", "MASK", once, "From 1 to 7: print each PE's place at the start", set_debug},
  {"", "--dry-run", "", once,
   "Say where the PEs would go, and start nothing", set_flag<&CommandLine::dry_run>},
  {"", "--json", "", once, "With --dry-run: print JSON", set_flag<&CommandLine::json>},
  {"", "--help", "", once, "Print this help and exit", set_flag<&CommandLine::help>},
  {"", "--version", "", once, "Print the version and exit", set_flag<&CommandLine::version>},

  {"Detached jobs", "--detach", "", once,
   "Leave it with the daemon as a job, print the job's id, and return",
   set_job_flag<&JobWords::detach>, kForJob},
  {"", "--name", "NAME", once, "The job's name (default: its program's)",
   set_job_text<&JobWords::name>, kForJob},
  {"", "--output", "PATTERN", once,
   "The file for its output (default psched-%j.out; for an array, psched-%j_%a.out). %j is the id, "
   "%x the name, and %a the index", set_job_text<&JobWords::output>, kForJob},
  {"", "--error", "PATTERN", once, "The file for its errors (default: with its output)",
   set_job_text<&JobWords::error>, kForJob},
  {"", "--array", "INDICES", once,
   "Run it once for each index, as in 1-1000, 0-15:4 or 1,5,9; with %8 after them, at most 8 at "
   "once", set_job_text<&JobWords::array>, kForJob},
  {"", "--each", "FILE", once,
   "Run it once for each line of FILE, or with - of standard input. {} is the line, {.} that "
   "without its extension, {/} without its folder, and {#} its number. It needs no --detach",
   set_job_text<&JobWords::each>, kForJob},
  {"", "--null -0", "", once, "Those lines end in NUL, as from find -print0",
   set_job_flag<&JobWords::null>, kForJob},
  {"", "--throttle", "N", once, "Run at most N tasks at once", set_throttle, kForJob},
  {"", "--after", "IDS", any_number,
   "Start when these jobs or tasks, as in 7,8_3, have succeeded; may be repeated",
   add_job_text<&JobWords::after_success>, kForJob},
  {"", "--after-any", "IDS", any_number, "The same, when they have ended in any way",
   add_job_text<&JobWords::after_end>, kForJob},
  {"", "--after-failure", "IDS", any_number, "The same, when they have ended without success",
   add_job_text<&JobWords::after_failure>, kForJob},
  {"", "--begin", "WHEN", once, "Start no sooner, as in 22:00, 90m or 2030-05-02T14:30",
   set_job_text<&JobWords::begin>, kForJob},
  {"", "--retries", "N", once,
   "Run a task that fails or is interrupted again, up to N times (at most 1000)", set_retries,
   kForJob},
  {"", "--hold", "", once, "Start nothing until psmgr releases the job",
   set_job_flag<&JobWords::hold>, kForJob},
  {"", "--mail-user", "ADDRESS", once, "Send mail there when the job has ended",
   set_job_text<&JobWords::mail_user>, kForJob},
  {"", "--notify", "COMMAND", once, "Run this shell command when the job has ended",
   set_job_text<&JobWords::notify>, kForJob},
  {"", "--mail-type", "EVENTS", once, "Do either at these instead: begin, end, fail or all",
   set_job_text<&JobWords::mail_type>, kForJob},
  {"", "--slurm-script", "", once, "For sbatch: run it by Slurm's rules, and offer it no MPI",
   set_script_role},

  {"Accepted, with no meaning on one host", "-b --bypass-app-transfer", "", once,
   "Programs are never copied", ignore},
  {"", "-p --protection-domain", "ID", once, "There is no network to protect", ignore},
  {"", "-z --zone-sort", "", once, "Memory zones are not sorted", ignore},
  {"", "-Z --zone-sort-secs", "SECONDS", once, "Nor are they sorted periodically", ignore_count},
  {"", "-C --reconnect", "", once, "No node fails on its own", ignore},
  {"", "-R --relaunch", "N", once, "So nothing is relaunched after such a failure", ignore_count},
});
// clang-format on

constexpr std::string_view kHelpOpening =
    R"(Launch an application under psched, and wait for it to end
Usage: aprun [OPTIONS] PROGRAM [ARGS] [: [OPTIONS] PROGRAM [ARGS]]...
)";

constexpr std::string_view kHelpClosing = R"(
Programs separated by ':' form one MPI world; later ones inherit the first one's
-d, -N, -m, --wdir and -cc keyword. Standard input goes to PE 0. Each PE gets
ALPS_APP_PE, ALPS_APP_DEPTH and ALPS_APP_ID. A detached job's PEs also get
PSCHED_JOB_ID, PSCHED_JOB_NAME and, in an array, PSCHED_ARRAY_INDEX.

APRUN_DEFAULT_MEMORY, APRUN_WDIR and APRUN_SYNC_TTY=1 are defaults for -m,
--wdir and -T. APRUN_RESOURCES sends the closing resources line to stderr
(the default), stdout or none. PSCHED_DIR names the daemon's directory.

The exit status is the largest of the PEs', with 128 + n for signal n, or 1 if
the application could not be launched. With --detach it is 0 once the job is
stored, and apwait gives the job's own.
)";

}  // namespace

std::span<const Option> options() { return kOptions; }

std::string help_text() {
  std::string text(kHelpOpening);
  for (const Option& option : kOptions) {
    if (!option.heading.empty()) text += fmt::format("\n{}:\n", option.heading);
    text += option_help(option.names, option.value, option.help);
  }
  return text += kHelpClosing;
}

}  // namespace psched::launch
