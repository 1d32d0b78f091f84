#include "psched/commands/nodes/node_expression.h"

#include <gmock/gmock.h>

#include <map>

#include "config/spelling.h"
#include "error_of.h"
#include "machines.h"

namespace psched::commands {
namespace {

using testing::HasSubstr;

std::string chosen_by(std::string_view expression) {
  gang::Snapshot snapshot;
  for (Nid nid = 0; nid < 4; ++nid) add_node(snapshot, nid, 1U << (2 * nid), (nid + 1) * kGiB);
  snapshot.nodes[1].attributes.labels = {"Red", "v1.2"};
  snapshot.nodes[2].attributes.labels = {"a .and. b"};
  NodeSet nids;
  for (const gang::NodeStatus& node : snapshot.nodes) {
    if (NodeExpression::parse(expression).holds_for(node)) nids.insert(node.nid);
  }
  return format_ids(nids);
}

TEST(NodeExpression, Compares) {
  for (const auto& [relation, nids] : std::map<std::string, std::string>{{".eq.", "1"},
                                                                         {".ne.", "0,2-3"},
                                                                         {".lt.", "0"},
                                                                         {".LE.", "0-1"},
                                                                         {" .gt. ", "2-3"},
                                                                         {">=", "1-3"}}) {
    EXPECT_EQ(chosen_by("AvailMem" + relation + "2048"), nids) << relation;
  }
  EXPECT_EQ(chosen_by("coremask.eq.15"), "1");
  EXPECT_EQ(chosen_by("coremask.gt.0xffff"), "3");
}

TEST(NodeExpression, AndBindsTighterThanOr) {
  EXPECT_EQ(chosen_by("nodeid.eq.0.or.nodeid.gt.1.and.numcores.eq.64"), "0,3");
  EXPECT_EQ(chosen_by("( nodeid.eq.0 .OR. nodeid.gt.1 ).and.numcores.eq.64"), "3");
  EXPECT_EQ(chosen_by(".not.nodeid.eq.0.and..not.(nodeid.eq.3)"), "1-2");
}

TEST(NodeExpression, LabelsNeedNoQuotes) {
  for (const char* text : {"label0.eq.red", "label0.eq.\"RED\"", "label1.eq.v1.2.and.nid.gt.0"}) {
    EXPECT_EQ(chosen_by(text), "1") << text;
  }
  EXPECT_EQ(chosen_by("label0.eq.'a .and. b'"), "2");
  EXPECT_EQ(chosen_by("label0.eq.''"), "0,3");
}

TEST(NodeExpression, MistakesAreNamed) {
  for (const auto& mistake : std::vector<std::pair<std::string, std::string>>{
           {"avilmem.gt.1", "did you mean availmem?"},
           {"numcores.is.2", "needs .eq., .ne., .lt., .le., .gt. or .ge. at '.is.2'"},
           {"numcores.eq.", "needs a value at its end"},
           {"availmem.gt.2G", "of megabytes"},
           {"(nid.eq.1", "needs ')'"},
           {"nid.eq.1 nid.eq.2", "needs .and. or .or. at 'nid.eq.2'"},
           {"label0.eq.'red", "never closed"},
           {"", "needs a field"},
           {std::string(100000, '('), "nests more than"}}) {
    EXPECT_THAT(error_of([&] { chosen_by(mistake.first); }), HasSubstr(mistake.second));
  }
}

}  // namespace
}  // namespace psched::commands
