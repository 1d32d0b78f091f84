// xtprocadmin: shows nodes' attributes, and sets their state, mode and labels. It drains GPUs too.
#include <algorithm>
#include <cctype>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/clock.h"
#include "psched/cli/program.h"
#include "psched/client/connection.h"
#include "psched/client/status.h"
#include "psched/commands/common/arguments.h"
#include "psched/commands/common/gpu_table.h"
#include "psched/commands/common/snapshot_queries.h"
#include "psched/commands/common/table.h"
#include "psched/commands/nodes/node_fields.h"

namespace psched::commands {
namespace {

// What the command line asks for: changes, and the columns that show their effect.
struct Invocation {
  protocol::SetNodes change;
  std::vector<NodeField> columns;

  bool changes() const { return change.state || change.role || !change.labels.empty(); }
};

template <NamedEnum E>
E choice_named(std::string_view what, std::string_view text) {
  if (const std::optional<E> value = enum_named<E>(lowered(text))) return *value;
  constexpr auto kNames = names_of(E{});
  throw UsageError("a node's {} is one of {}, not '{}'", what,
                   joined({kNames.begin(), kNames.end()}, ", "), excerpt(text));
}

void assign(Invocation& invocation, const NodeField& field, std::string_view value) {
  if (field.name == "status") {
    invocation.change.state = same_letters(value, "down")
                                  ? gang::NodeState::admindown
                                  : choice_named<gang::NodeState>("state", value);
  } else if (field.name == "mode") {
    invocation.change.role = choice_named<gang::NodeRole>("mode", value);
  } else if (field.name.starts_with("label")) {
    invocation.change.labels[field.name.back() - '0'] = value;
  } else {
    throw UsageError("{} cannot be set; only label0 to label3, status and mode can", field.name);
  }
}

// "label0", "label0=red", or several with commas between.
void take_attributes(Invocation& invocation, std::string_view list) {
  if (trim(list).empty()) throw UsageError("name an attribute, as in label0");
  for (const std::string_view item : split(list, ',')) {
    const std::size_t equals = item.find('=');
    const NodeField& field = node_field(trim(item.substr(0, equals)));
    invocation.columns.push_back(field);
    if (equals != std::string_view::npos) assign(invocation, field, trim(item.substr(equals + 1)));
  }
}

const NodeField& key_field(std::string_view key) {
  if (same_letters(key, "s") || same_letters(key, "status")) return node_field("status");
  if (same_letters(key, "m") || same_letters(key, "mode")) return node_field("mode");
  throw UsageError("the key is s, for the state, or m, for the mode; not '{}'", excerpt(key));
}

void take_key(Invocation& invocation, const NodeField* key,
              const std::optional<std::string>& value) {
  if (value && key == nullptr)
    throw UsageError("'{}' needs -k s or -k m before it", excerpt(*value));
  if (value) assign(invocation, *key, *value);
  if (key != nullptr) invocation.columns.push_back(*key);
}

std::vector<NodeField> hardware_columns() {
  return {{"arch", [](const gang::NodeStatus&) { return FieldValue("xt"); }},
          {"os", [](const gang::NodeStatus&) { return FieldValue("CNL"); }},
          {"cores", node_field("numcores").of},
          node_field("availmem"),
          node_field("pagesz"),
          node_field("clockmhz")};
}

std::string attribute_table(const gang::Snapshot& snapshot, const Invocation& invocation) {
  std::vector<Column> columns{
      {"NID", Align::right, 5}, {"(HEX)", Align::right}, {"NODENAME"}, {"TYPE"}};
  for (const NodeField& field : invocation.columns) {
    std::string heading(field.name);
    for (char& letter : heading) letter = static_cast<char>(std::toupper(letter));
    columns.push_back({heading, field.is_number() ? Align::right : Align::left});
  }
  columns.push_back({.heading = "REASON", .optional = true});
  // Without a reason the table stays as ALPS has it.
  const bool explains = std::ranges::any_of(snapshot.nodes, [](const gang::NodeStatus& node) {
    return node.drain && !node.drain->reason.empty();
  });
  Table table(columns, 3);
  for (const gang::NodeStatus& node : snapshot.nodes) {
    if (!invocation.change.nodes.empty() && !invocation.change.nodes.contains(node.nid)) continue;
    std::vector<std::string> row{std::to_string(node.nid), fmt::format("{:#x}", node.nid),
                                 node_name(node), node.cpus.empty() ? "memory" : "compute"};
    for (const NodeField& field : invocation.columns) row.push_back(to_text(field.of(node)));
    row.push_back(explains ? describe_drain(node) : "");
    table.add(std::move(row));
  }
  return "Connected\n" + table.text();
}

void require_known(const gang::Snapshot& snapshot, const NodeSet& nodes) {
  NodeSet all;
  for (const gang::NodeStatus& node : snapshot.nodes) all.insert(node.nid);
  if (all.includes(nodes)) return;
  throw Error("there is no node {}; this machine has {}", excerpt(format_ids(nodes - all)),
              format_ids(all));
}

void ask_daemon(const cli::Program& program, const protocol::ToDaemon& change) {
  const protocol::Done done = client::Connection::open(protocol::RunDirectory::find()).ask(change);
  program.warn(done.text);
  for (const std::string& warning : done.warnings) program.warn(warning);
}

// Indexes, ranges of them, UUIDs, or "all".
std::vector<gang::GpuStatus> gpus_named(const gang::Snapshot& snapshot, std::string_view list) {
  std::vector<gang::GpuStatus> named;
  for (const std::string_view item : split(list, ',')) {
    const std::string_view name = trim(item);
    const bool is_index = name.find_first_not_of("0123456789-") == std::string_view::npos;
    const NodeSet indexes = is_index ? parse_ids<NodeSet>(name) : NodeSet();
    const std::size_t before = named.size();
    std::ranges::copy_if(snapshot.gpus, back_inserter(named), [&](const gang::GpuStatus& gpu) {
      return same_letters(name, "all") || same_letters(name, gpu.uuid) ||
             indexes.contains(gpu.index);
    });
    if (named.size() - before < std::max(indexes.size(), 1U)) {
      throw Error("there is no GPU '{}'; this machine has {}, and psview shows them", excerpt(name),
                  counted(snapshot.gpus.size(), "GPU"));
    }
  }
  return named;
}

void run_on_gpus(const cli::Program& program, const protocol::SetNodes& change,
                 std::string_view list) {
  if (!change.nodes.empty() || change.role || !change.labels.empty())
    throw UsageError("--gpu goes only with -k s and --reason");
  client::Status status;
  protocol::DrainGpus request{.on = change.state == gang::NodeState::admindown,
                              .reason = change.reason};
  for (const gang::GpuStatus& gpu : gpus_named(status.read(), list))
    request.gpus.push_back(gpu.uuid);
  if (change.state) ask_daemon(program, request);
  const AnnotatedTable rows = gpu_table(gpus_named(status.read(), list), kernel::now());
  Lines lines = rows.table.lines();
  for (std::size_t at = 0; at < rows.notes.size(); ++at) {
    if (!rows.notes[at].empty()) lines[at + 1] += ": " + rows.notes[at];
  }
  cli::print(text_of(lines));
  status.require_fresh();
}

void run_invocation(const cli::Program& program, const Invocation& invocation) {
  if (invocation.changes() && invocation.change.nodes.empty()) {
    throw UsageError("name the nodes to change with -n");
  }
  client::Status status;
  require_known(status.read(), invocation.change.nodes);
  if (invocation.changes()) ask_daemon(program, invocation.change);
  cli::print(attribute_table(status.read(), invocation));
  status.require_fresh();
}

int xtprocadmin(int argc, char** argv) {
  cli::Program program("xtprocadmin", "Show nodes' attributes; set their state, mode and labels.");
  Invocation invocation;
  bool hardware = false;
  const NodeField* key = nullptr;
  std::optional<std::string> value;
  std::optional<std::string> gpus;
  const auto add_nodes = [&](const std::string& list) {
    invocation.change.nodes |= parse_nodes(list);
  };
  const auto add_attributes = [&](const std::string& list) { take_attributes(invocation, list); };
  program.option("-n,--nid", "NIDS", add_nodes, "Only these nodes, as in 0,2-3").repeated();
  program.option("-g,--gpu", "GPUS", gpus, "These GPUs instead: numbers, UUIDs or all");
  program.flag("-A,--attrsall", hardware, "Show the hardware attributes");
  program.option("-a,--attrs", "NAME[=VALUE]", add_attributes, "Show or set an attribute")
      .repeated();
  program.option(
      "-k,--key", "s|m", [&](const std::string& text) { key = &key_field(text); },
      "Show the state or the mode, or set it to VALUE");
  program.option(
      "-r,--reason", "TEXT",
      [&](const std::string& text) { invocation.change.reason = parse_reason(text); },
      "Why; a drained node shows it");
  program.positional("VALUE", value, "up or admindown; batch, interactive or any");
  program.footer("To move the applications off node 3: xtprocadmin -k s admindown -n 3");
  return program.run(argc, argv, [&] {
    take_key(invocation, key, value);
    if (!invocation.changes() && !invocation.change.reason.empty())
      throw UsageError("--reason goes with a change, as in -k s admindown");
    if (hardware) std::ranges::copy(hardware_columns(), std::back_inserter(invocation.columns));
    if (invocation.columns.empty()) invocation.columns = {node_field("status"), node_field("mode")};
    gpus ? run_on_gpus(program, invocation.change, *gpus) : run_invocation(program, invocation);
    return 0;
  });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::xtprocadmin(argc, argv); }
