#include "psched/daemon/handlers/nodes.h"

#include "config/spelling.h"
#include "config/text.h"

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

bool is_on(const Application& app, const NodeSet& nodes) {
  return app.alive() && gang::nodes_of(app.record.places).intersects(nodes);
}

}  // namespace

Nodes::Nodes(Dependencies dependencies) : deps_(dependencies) {
  for (const gang::NodeStatus& node : deps_.scheduler.nodes()) {
    const auto kept = deps_.saved.nodes().find(node.nid);
    if (kept != deps_.saved.nodes().end())
      deps_.scheduler.set_node_attributes(node.nid, kept->second);
  }
}

void Nodes::handle(const ClientPtr& client, const protocol::SetNodes& request) {
  deps_.authority.require_administrator(client->peer(), "change nodes");
  for (const auto& [index, label] : request.labels) check_label(index, label);
  std::map<Nid, gang::NodeAttributes> changed;
  for (const Nid nid : request.nodes) {
    gang::NodeAttributes& node = changed[nid] = deps_.scheduler.node_attributes(nid);
    node.state = request.state.value_or(node.state);
    node.role = request.role.value_or(node.role);
    for (const auto& [index, label] : request.labels) node.labels.at(index) = label;
  }
  for (const auto& [nid, attributes] : changed) {
    deps_.scheduler.set_node_attributes(nid, attributes);
    deps_.saved.nodes()[nid] = attributes;
  }
  record(*client, request);
  if (request.state != gang::NodeState::admindown) return deps_.saved.save_and_reply(client);
  deps_.moves.when_idle([this, client, nodes = request.nodes] { report_drain(client, nodes); });
}

void Nodes::record(const Client& client, const protocol::SetNodes& request) {
  const std::string nodes =
      fmt::format("node{} {}", request.nodes.size() == 1 ? "" : "s", format_ids(request.nodes));
  const auto note = [&](const std::string& action) {
    deps_.audit.record(client, action, request.reason);
  };
  if (request.role) note(fmt::format("set the mode of {} to {}", nodes, name_of(*request.role)));
  for (const auto& [index, label] : request.labels)
    note(fmt::format("set label{} of {} to '{}'", index, nodes, label));
  if (!request.state) return;

  const bool drains = request.state == gang::NodeState::admindown;
  note(drains ? "drained " + nodes : fmt::format("brought {} up", nodes));
  for (const Nid nid : request.nodes) {
    deps_.saved.drains().erase(nid);
    if (drains)
      deps_.saved.drains()[nid] = {Audit::who(client), printable(request.reason),
                                   deps_.loop.wall_now()};
  }
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (!drains || !is_on(app, request.nodes)) continue;
    deps_.audit.record(client, app, fmt::format("drained {} under application {}", nodes, apid),
                       request.reason, Audit::Weight::affects_others);
  }
}

void Nodes::report_drain(const ClientPtr& client, const NodeSet& nodes) {
  std::string remaining;
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (is_on(app, nodes)) {
      remaining += fmt::format("{}{}", remaining.empty() ? "" : ", ", apid);
    }
  }
  deps_.saved.save_and_reply(
      client,
      protocol::Done{remaining.empty()
                         ? ""
                         : fmt::format("these applications have nowhere to go yet, and run on "
                                       "there until they have: {}",
                                       remaining)});
}

}  // namespace psched::daemon
