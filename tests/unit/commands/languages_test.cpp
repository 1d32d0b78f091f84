// What people type: psmgr's verbs, cnselect's expressions, times and signals.
#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "machines.h"
#include "psched/commands/moments.h"
#include "psched/commands/node_expression.h"
#include "psched/commands/signal_names.h"
#include "psched/commands/verbs.h"

namespace psched::commands {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string complaint(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    return error.what();
  }
  return "no complaint";
}

template <class Request>
Request request_of(std::string_view line) {
  return std::get<Request>(parse_instruction(split_words(line), kWallNow).request.value());
}

TEST(Verbs, BecomeRequests) {
  const auto made = request_of<protocol::SetParameter>("NEW int /Global/UseQueueLimits 1 # PBS");
  EXPECT_EQ(std::tie(made.value_type, made.path, made.value),
            std::tuple("int", "/Global/UseQueueLimits", "1"));
  EXPECT_EQ(request_of<protocol::SetParameter>("set /Global/LimitsFile ''").value, "");
  EXPECT_EQ(request_of<protocol::SetParameter>("unset /Gang/SliceMs").value, std::nullopt);
  EXPECT_EQ(request_of<protocol::ListParameters>("list").path, "/");
  EXPECT_EQ(request_of<protocol::Migrate>("Migrate 7 1,4-5").nodes, (NodeSet{1, 4, 5}));
  EXPECT_FALSE(request_of<protocol::Suspend>("resume 7").on);
  EXPECT_FALSE(request_of<protocol::Prime>("unprime 7").on);
  EXPECT_EQ(request_of<protocol::Prioritize>("priority 7 -3").priority, -3);
  EXPECT_EQ(request_of<protocol::Resize>("resize 7 AUTO").pes, 0);
  const auto booked = request_of<protocol::Book>("reserve ann 0-3 +10m 2h");
  EXPECT_EQ(std::pair(booked.start, booked.end), std::pair(kWallNow + 10min, kWallNow + 130min));
}

TEST(Verbs, MistakesAreNamed) {
  for (const auto& [line, words] : std::vector<std::pair<std::string, std::string>>{
           {"migrat 7 1", "did you mean migrate?"},
           {"frobnicate", "'help' lists them"},
           {"set /Gang/SliceMs", "too few words for 'set PATH VALUE'"},
           {"shutdown now", "too many words"},
           {"suspend seven", "'seven' is not an apid"},
           {"migrate 7 ''", "nodes is empty"},
           {"resize 7 0", "resize: "},
           {"reload conf", "reload limits"}}) {
    const Words typed = split_words(line);
    EXPECT_THAT(complaint([&] { parse_instruction(typed, kWallNow); }), HasSubstr(words));
  }
}

TEST(Verbs, CompleteByPosition) {
  EXPECT_THAT(completions({}, "un", {}), ElementsAre("unset", "unprime"));
  EXPECT_THAT(completions({"GET"}, "/gang/sl", {}), ElementsAre("/Gang/SliceMs"));
  EXPECT_THAT(completions({"new", "int"}, "/Global/UseQ", {}),
              ElementsAre("/Global/UseQueueLimits"));
  EXPECT_THAT(completions({"suspend"}, "1", {Apid{12}, Apid{21}}), ElementsAre("12"));
  EXPECT_THAT(completions({"suspend", "12"}, "", {Apid{12}}), ElementsAre());
}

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
    EXPECT_THAT(complaint([&] { chosen_by(mistake.first); }), HasSubstr(mistake.second));
  }
}

// Two hours east of Greenwich in summer, where kWallNow is 10:46:21.
class Moments : public testing::Test {
  void SetUp() override {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
  }
  void TearDown() override {
    unsetenv("TZ");
    tzset();
  }
};

TEST_F(Moments, AreReadInEveryForm) {
  for (const auto& [text, utc] :
       std::map<std::string, std::string>{{"now", "2007-05-02T08:46:21.000Z"},
                                          {"2007-05-02", "2007-05-01T22:00:00.000Z"},
                                          {"2007-01-02 14:30", "2007-01-02T13:30:00.000Z"},
                                          {"2007-05-02t14:30:05.25z", "2007-05-02T14:30:05.250Z"},
                                          {"2007-05-02T14:30-04:00", "2007-05-02T18:30:00.000Z"},
                                          {"2007-05-02 14:30:00 UTC", "2007-05-02T14:30:00.000Z"},
                                          {"Yesterday", "2007-04-30T22:00:00.000Z"},
                                          {"today 9:00", "2007-05-02T07:00:00.000Z"},
                                          {"14:30", "2007-05-01T12:30:00.000Z"},
                                          {"90m", "2007-05-02T07:16:21.000Z"},
                                          {"1h ago", "2007-05-02T07:46:21.000Z"},
                                          {"+1d", "2007-05-03T08:46:21.000Z"},
                                          {"@86400", "1970-01-02T00:00:00.000Z"}}) {
    EXPECT_EQ(iso_time(parse_moment(text, kWallNow, Tense::past)), utc) << text;
  }
  EXPECT_EQ(local_time(parse_moment("9:00", kWallNow, Tense::future)), "2007-05-03 09:00:00");
}

TEST_F(Moments, AreNotGuessed) {
  for (const char* text : {"", "2007", "05/02/2007", "2007-02-30", "07-05-02", "25:00", "soon"}) {
    EXPECT_THAT(complaint([&] { parse_moment(text, kWallNow, Tense::past); }),
                HasSubstr("is not a time"))
        << text;
  }
}

TEST(Signals, AreSpeltAsForKill) {
  for (const char* text : {"9", "KILL", "sigkill"}) EXPECT_EQ(signal_named(text), SIGKILL);
  EXPECT_EQ(signal_named("RTMIN+2"), SIGRTMIN + 2);
  for (const char* text : {"", "SIG", "65", "-1", "KIL"}) EXPECT_FALSE(signal_named(text)) << text;
}

}  // namespace
}  // namespace psched::commands
