// Reading requests and writing responses. test_basil.py plays the clients against the real daemon.
#include "pbsif/basil.h"

#include <gmock/gmock.h>

namespace psched::pbsif {
namespace {

using ::testing::HasSubstr;

struct RecordingBackend : BasilBackend {
  const gang::Snapshot& snapshot() override { return machine; }
  NodeSet reserve(gang::Reservation& reservation) override {
    reservation.id = ResId{339};
    machine.reservations.push_back(reservation);
    return {4, 7};
  }
  void confirm(ResId /*id*/, int session, const std::string& /*job*/) override {
    sessions.push_back(session);
  }
  unsigned release(ResId id) override { throw BasilFailure::no_entry(id); }
  void switch_out(ResId /*id*/, bool /*out*/) override { ++switches; }

  gang::Snapshot machine;
  std::vector<int> sessions;
  int switches = 0;
};

class BasilTest : public testing::Test {
 protected:
  std::string answer(std::string_view request) { return answer_basil(request, backend_).xml; }
  std::string reserve(std::string_view params, std::string_view user = "al") {
    return answer(fmt::format(
        "<BasilRequest protocol='1.2' method='RESERVE'><ReserveParamArray user_name='{}' "
        "batch_id='5.sdb'>{}</ReserveParamArray></BasilRequest>",
        user, params));
  }

  RecordingBackend backend_;
};

TEST_F(BasilTest, ReadsEveryPartOfAReservation) {
  backend_.machine.nodes = {{.nid = 4}, {.nid = 5, .attributes = {.labels = {"slow"}}}};
  EXPECT_THAT(reserve(R"(
      <ReserveParam architecture="XT" width="4" depth="2" nppn="1" reservation_mode="EXCLUSIVE"
                    p-state="2400">
        <MemoryParamArray><MemoryParam type="OS" size_mb="500"/></MemoryParamArray>
        <NodeParamArray><NodeParam>1,4-5</NodeParam><NodeParam> 7 </NodeParam></NodeParamArray>
        <LabelParamArray>
          <LabelParam name="a" type="HARD" disposition="ATTRACT"/>
          <LabelParam name="b" type="SOFT" disposition="ATTRACT"/>
          <LabelParam name="slow" type="HARD" disposition="REPEL"/>
        </LabelParamArray>
      </ReserveParam>
      <ReserveParam architecture='XT' width='1'/>)"),
              HasSubstr(R"(<ReservedNode node_id="7"/>)"));
  const gang::Part first{.pes = 4,
                         .depth = 2,
                         .pes_per_node = 1,
                         .memory_per_pe = 500 * kMiB,
                         .nodes = NodeSet{1, 4, 5, 7},
                         .excluded = {5},
                         .hard_labels = {"a"},
                         .soft_labels = {"b"}};
  ASSERT_EQ(backend_.machine.reservations.size(), 1U);
  EXPECT_EQ(backend_.machine.reservations[0].request,
            (gang::Request{.parts = {first, {}}, .exclusive = true}));
}

TEST_F(BasilTest, TakesEachClientsWayToNameTheSession) {
  for (const char* rest : {R"(protocol="1.0" admin_cookie="1")", "protocol='1.1' admin_cookie='2'",
                           R"(protocol="1.2" pagg_id ="3")"}) {
    answer(fmt::format("<BasilRequest method='CONFIRM' reservation_id='9' {}/>", rest));
  }
  EXPECT_EQ(backend_.sessions, (std::vector{1, 2, 3}));
}

TEST_F(BasilTest, AFailureHasItsClassSourceAndMessage) {
  EXPECT_EQ(answer(R"(<BasilRequest protocol="1.1" method="RELEASE" reservation_id="9"/>)"),
            R"(<?xml version="1.0"?>
<BasilResponse protocol="1.1">
  <ResponseData status="FAILURE" method="RELEASE" error_class="PERMANENT" error_source="BACKEND">
    <Message severity="ERROR">No entry for resId 9</Message>
  </ResponseData>
</BasilResponse>
)");
}

TEST_F(BasilTest, RefusesWhatIsNotWellFormed) {
  const std::string good = R"(<BasilRequest protocol="1.0" method="QUERY" type="ENGINE"/>)";
  ASSERT_TRUE(answer_basil("\xef\xbb\xbf<!-- hello -->\r\n" + good + "\r\n", backend_).success);
  for (const std::string& bad :
       {std::string(), good.substr(0, 30), good + good, good + "text",
        good + std::string(kMaxBasilBytes, ' '), "<!DOCTYPE a [<!ENTITY e 'x'>]>" + good,
        std::string(R"(<BasilRequest protocol="1.0" protocol="1.1"/>)")}) {
    EXPECT_THAT(answer(bad), HasSubstr(R"(error_source="PARSER")")) << bad.substr(0, 100);
  }
}

TEST_F(BasilTest, RefusesBadValuesAndChangesNothing) {
  const char* bad_nodes =
      "<ReserveParam width='1'><NodeParamArray><NodeParam>x</NodeParam></NodeParamArray>"
      "</ReserveParam>";
  for (const char* params :
       {"", "<ReserveParam/>", "<ReserveParam width='0'/>", "<ReserveParam width='4294967297'/>",
        "<ReserveParam width='1' depth='-1'/>", "<ReserveParam width='1'><Other/></ReserveParam>",
        bad_nodes}) {
    EXPECT_THAT(reserve(params), HasSubstr(R"(error_source="SYNTAX")")) << params;
  }
  EXPECT_THAT(
      answer("<BasilRequest protocol='1.2' method='SWITCH'><ReservationArray>"
             "<Reservation reservation_id='1' action='OUT'/>"
             "<Reservation reservation_id='2' action='UP'/></ReservationArray></BasilRequest>"),
      HasSubstr("FAILURE"));
  EXPECT_TRUE(backend_.machine.reservations.empty());
  EXPECT_EQ(backend_.switches, 0);
}

TEST_F(BasilTest, EscapesNamesAndSendsOnlyAscii) {
  reserve("<ReserveParam width='1'/>", "a&lt;&quot;&amp;\xc3\xa9&#27;");
  EXPECT_THAT(answer("<BasilRequest protocol='1.0' method='QUERY' type='INVENTORY'/>"),
              HasSubstr(R"(user_name="a&lt;&quot;&amp;&#233;\x1b")"));
}

TEST_F(BasilTest, KeepsMessagesShortAndFreeOfPercentSigns) {
  const std::string xml =
      answer("<BasilRequest protocol='1.0' method='%n" + std::string(999, 'x') + "'/>");
  const std::size_t start = xml.find("ERROR\">") + 7;
  EXPECT_LT(xml.find("</Message>") - start, 200U);
  EXPECT_EQ(xml.find('%'), std::string::npos);
}

}  // namespace
}  // namespace psched::pbsif
