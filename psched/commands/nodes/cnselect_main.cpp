// cnselect: the nodes whose attributes meet an expression, as a list for aprun -L.
#include <set>

#include "config/spelling.h"
#include "config/text.h"
#include "config/version.h"
#include "psched/cli/program.h"
#include "psched/client/connection.h"
#include "psched/client/status.h"
#include "psched/commands/common/table.h"
#include "psched/commands/nodes/node_expression.h"

namespace psched::commands {
namespace {

struct Selection {
  std::vector<std::string> words;  // The shell may have cut the expression anywhere.
  const NodeField* values_of = nullptr;
  bool count = false;
  bool list_fields = false;
  bool only_up = false;
  bool explain = false;
  bool dotted = false;
  bool version = false;
};

// Scripts call cnselect before their first aprun, so it too starts a personal daemon.
std::vector<gang::NodeStatus> selected(const NodeExpression& expression, bool only_up) {
  const auto keeps_it_there = client::Connection::open_or_start(protocol::RunDirectory::find());
  client::Status status;
  std::vector<gang::NodeStatus> nodes = status.read().nodes;
  status.require_fresh();
  std::erase_if(nodes, [&](const gang::NodeStatus& node) {
    const bool is_down = node.attributes.state != gang::NodeState::up;
    return node.cpus.empty() || (only_up && is_down) || !expression.holds_for(node);
  });
  return nodes;
}

std::string field_names() {
  Lines names;
  for (const NodeField& field : node_fields()) names.emplace_back(field.name);
  return text_of(names);
}

std::string distinct_values(const NodeField& field, const std::vector<gang::NodeStatus>& nodes) {
  std::set<FieldValue> values;
  for (const gang::NodeStatus& node : nodes) values.insert(field.of(node));
  values.erase("");
  Lines lines;
  for (const FieldValue& value : values) lines.push_back(to_text(value));
  return text_of(lines);
}

std::string node_list(const std::vector<gang::NodeStatus>& nodes, bool dotted) {
  // An empty line would make `aprun -L $(cnselect ...)` take its next word for the list.
  if (nodes.empty()) throw Error("no node matches; cnselect -L FIELD shows a field's values");
  NodeSet nids;
  for (const gang::NodeStatus& node : nodes) nids.insert(node.nid);
  const std::string list = format_ids(nids);
  const std::vector<std::string_view> pieces = split(list, '-');
  return joined({pieces.begin(), pieces.end()}, dotted ? ".." : "-") + '\n';
}

std::string answer(const Selection& asked) {
  if (asked.version) return fmt::format("cnselect {}\n", version());
  if (asked.list_fields) return field_names();
  const NodeExpression expression =
      asked.words.empty() ? NodeExpression() : NodeExpression::parse(joined(asked.words, " "));
  if (asked.explain) return expression.text() + '\n';
  const std::vector<gang::NodeStatus> nodes = selected(expression, asked.only_up);
  if (asked.values_of != nullptr) return distinct_values(*asked.values_of, nodes);
  return asked.count ? fmt::format("{}\n", nodes.size()) : node_list(nodes, asked.dotted);
}

int cnselect(int argc, char** argv) {
  cli::Program program("cnselect", "List the nodes whose attributes meet an expression.");
  Selection asked;
  program.flag("-c", asked.count, "Print how many they are");
  program.flag("-l", asked.list_fields, "List the fields");
  program.option(
      "-L", "FIELD", [&](const std::string& name) { asked.values_of = &node_field(name); },
      "List this field's values");
  program.option("-e", "EXPRESSION", asked.words, "The expression; -e may be left out");
  program.flag("-U", asked.only_up, "Only nodes that are up");
  program.flag("-y", asked.dotted, "Write ranges as 4..7");
  program.flag("-D", asked.explain, "Only print the expression as it was understood");
  program.flag("-V", asked.version, "As --version");
  program.positional("EXPRESSION", asked.words, "FIELD.eq.VALUE, or .ne. .lt. .le. .gt. .ge.")
      .repeated();
  program.footer(
      "Join comparisons with .and., .or., .not. and parentheses, as in\n"
      "availmem.ge.2000 .and. label0.eq.red");
  return program.run(argc, argv, [&] {
    if (asked.count && asked.values_of != nullptr) throw UsageError("choose one of -c and -L");
    cli::print(answer(asked));
    return 0;
  });
}

}  // namespace
}  // namespace psched::commands

int main(int argc, char** argv) { return psched::commands::cnselect(argc, argv); }
