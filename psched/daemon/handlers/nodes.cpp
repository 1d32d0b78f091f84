#include "psched/daemon/handlers/nodes.h"

#include "config/spelling.h"
#include "config/text.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

void check_label(unsigned index, const std::string& label) {
  constexpr std::size_t kLongest = 32;
  if (index >= gang::NodeAttributes().labels.size()) {
    throw Error("there is no label{}; a node has label0 to label3", index);
  }
  if (label.size() > kLongest || printable(label) != label) {
    throw Error("a label is at most {} characters, and none of them a control character", kLongest);
  }
}

}  // namespace

Nodes::Nodes(Dependencies dependencies) : use_(dependencies) {
  for (const gang::NodeStatus& node : use_.scheduler.nodes()) {
    const auto kept = use_.saved.nodes().find(node.nid);
    if (kept != use_.saved.nodes().end())
      use_.scheduler.set_node_attributes(node.nid, kept->second);
  }
}

void Nodes::handle(const ClientPtr& client, const protocol::SetNodes& request) {
  use_.authority.require_administrator(client->peer(), "change nodes");
  for (const auto& [index, label] : request.labels) check_label(index, label);
  std::map<Nid, gang::NodeAttributes> changed;
  for (const Nid nid : request.nodes) {
    gang::NodeAttributes& node = changed[nid] = use_.scheduler.node_attributes(nid);
    node.state = request.state.value_or(node.state);
    node.role = request.role.value_or(node.role);
    for (const auto& [index, label] : request.labels) node.labels.at(index) = label;
  }
  for (const auto& [nid, attributes] : changed) {
    use_.scheduler.set_node_attributes(nid, attributes);
    use_.saved.nodes()[nid] = attributes;
  }
  if (request.state)
    log::info("nodes {} are {}", format_ids(request.nodes), name_of(*request.state));
  if (request.state != gang::NodeState::admindown) return use_.saved.save_and_reply(client);
  use_.moves.when_idle([this, client, nodes = request.nodes] { report_drain(client, nodes); });
}

void Nodes::report_drain(const ClientPtr& client, const NodeSet& nodes) {
  std::string remaining;
  for (const auto& [apid, app] : use_.apps.all()) {
    if (app.alive() && gang::nodes_of(app.record.places).intersects(nodes)) {
      remaining += fmt::format("{}{}", remaining.empty() ? "" : ", ", apid);
    }
  }
  use_.saved.save_and_reply(
      client,
      protocol::Done{remaining.empty()
                         ? ""
                         : fmt::format("these applications have nowhere to go yet, and run on "
                                       "there until they have: {}",
                                       remaining)});
}

}  // namespace psched::daemon
