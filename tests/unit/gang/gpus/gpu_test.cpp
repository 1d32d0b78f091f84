// GPUs as a held resource: which are chosen, who waits, and who is parked.
#include "rig.h"

namespace psched::gang {
namespace {

Request gpus(unsigned count, const std::string& type = "", Bytes memory = 0) {
  return wide(1, {.gpus = GpuRequest{count, type, memory}});
}

Request lasting(Duration time, Request request) {
  request.time = time;
  return request;
}

Request parkable() {
  Request request = lasting(hours(10), gpus(1));
  request.parkable = true;
  return request;
}

// Two nodes with three GPUs each. 0 and 2 are linked, as are 3 and 4, and 5 is small.
class Gpus : public testing::Test {
 public:
  Gpus() {
    const std::vector<int> bridges{1, 2, 1, 3, 3, 4};
    for (unsigned index = 0; index < bridges.size(); ++index) {
      Gpu& gpu = all.emplace_back(Gpu{std::to_string(index), index < 5 ? "NVIDIA A100" : "Tesla T4",
                                      std::to_string(index), (index < 5 ? 80 : 16) * kGiB});
      gpu.near.insert(index / 3 * 4, index / 3 * 4 + 3);
      for (unsigned other = 0; other < bridges.size(); ++other) {
        const unsigned by_bus = other / 3 == index / 3 ? 90 : 100;
        gpu.distances[std::to_string(other)] = bridges[other] == bridges[index] ? 0 : by_bus;
      }
    }
    rig->set_gpus(all);
    rig->set_sharing(Sharing::weighted);
  }

  GpuIds of(Apid apid) { return rig->state().applications().find(apid).gpus.ids; }
  void keep_only(std::size_t count) {
    rig->set_gpus(std::vector(all.begin(), all.begin() + count));
  }
  // Returns the holder of the only GPU, once it has had a turn.
  Apid hold_the_only_one(const Request& request, Bytes in_use = kGiB) {
    keep_only(1);
    const Apid holder = rig.post(request);
    rig->report_gpu_use(holder, in_use, false);
    rig.wait(minutes(15));
    return holder;
  }
  void end_transfer(Apid apid, bool to_host, bool succeeded = true) {
    const std::vector<TransferGpu> asked = rig.take<TransferGpu>();
    ASSERT_THAT(asked, SizeIs(1));
    EXPECT_EQ(std::pair(asked[0].apid, asked[0].to_host), std::pair(apid, to_host));
    rig->end_gpu_transfer(apid, succeeded);
    rig.decide();
  }

  Rig rig{uniform(2, 4), kUntouched};
  std::vector<Gpu> all;
};

TEST_F(Gpus, OneLeavesLinkedPairsWholeAndTwoAreLinkedWithTheirCpusNear) {
  EXPECT_THAT(of(rig.post(gpus(1))), ElementsAre("1"));
  const Apid first = rig.post(gpus(2));
  const Apid second = rig.post(gpus(2));
  EXPECT_THAT((std::vector{of(first), of(second)}),
              UnorderedElementsAre(ElementsAre("0", "2"), ElementsAre("3", "4")));
  for (const Apid apid : {first, second})
    EXPECT_EQ(rig.nodes(apid), NodeSet{of(apid)[0] == "0" ? 0U : 1U});
  EXPECT_THAT(rig.balance(), IsEmpty());
}

TEST_F(Gpus, WhatCanNeverBeMetIsRefusedWithWhatThereIs) {
  for (const Request& request : {gpus(7), gpus(2, "t4"), gpus(1, "h100"), gpus(1, "", 81 * kGiB)})
    EXPECT_THAT(rig.refusal(request), HasSubstr("has 5 NVIDIA A100 (80 GB), 1 Tesla T4 (16 GB)"));
  EXPECT_THAT(of(rig.post(gpus(1, "tesla_T"))), ElementsAre("5"));
}

TEST_F(Gpus, PartsArePackedAndKeepAWholeRequestOut) {
  keep_only(2);
  const Apid first = rig.post(gpus(1, "", 50 * kGiB));
  EXPECT_EQ(of(rig.post(gpus(1, "", 30 * kGiB))), of(first));
  const Apid third = rig.post(gpus(1, "", kGiB));
  EXPECT_NE(of(third), of(first));
  const Apid whole = rig.post(gpus(1));
  EXPECT_THAT(rig->reason(whole), HasSubstr("waiting for 1 GPU: 2 held"));
  rig.exit(third);
  EXPECT_TRUE(rig.launched(whole));
}

TEST_F(Gpus, AWideRequestKeepsWhatComesFreeButForBackfill) {
  keep_only(2);
  const Apid running = rig.post(lasting(hours(1), gpus(1)));
  const Apid both = rig.post(lasting(hours(1), gpus(2)));
  const Apid longer = rig.post(lasting(hours(2), gpus(1)));
  EXPECT_THAT(rig->reason(longer), HasSubstr("kept for application 2"));
  const Apid brief = rig.post(lasting(minutes(30), gpus(1)));
  EXPECT_TRUE(rig.launched(brief));
  EXPECT_TRUE(rig.launched(rig.post(wide(8))));
  rig.exit(brief);
  rig.exit(running);
  EXPECT_TRUE(rig.launched(both));
}

TEST_F(Gpus, AWaitForGpusDoesNotTakeTheEarmarkOfAWaitForMemory) {
  keep_only(1);
  rig.post(gpus(1));
  rig.post(gpus(1));
  const auto taking = [](Bytes size) {
    return lasting(hours(1), one({.pes = 2, .memory_per_pe = size / 2}));
  };
  rig.post(taking(14 * kGiB));
  rig.post(taking(24 * kGiB));
  EXPECT_FALSE(rig.launched(rig.post(lasting(hours(5), taking(12 * kGiB)))));
  EXPECT_EQ(rig->capacity().backlog, 3U);
}

TEST_F(Gpus, OneThatIsDownHoldsUpOnlyThoseThatNeedIt) {
  keep_only(3);
  rig->set_gpu_states({GpuState::up, GpuState::drained, GpuState::outside});
  const Apid three = rig.post(gpus(3));
  EXPECT_THAT(rig->reason(three), HasSubstr("1 drained, 1 free, 1 used outside psched"));
  EXPECT_THAT(of(rig.post(lasting(hours(99), gpus(1)))), ElementsAre("0"));
}

TEST_F(Gpus, RequestsWaitWhileTheDriverHasNotAnswered) {
  rig->set_gpus(std::nullopt);
  const Apid fits = rig.post(gpus(1));
  const Apid too_many = rig.post(gpus(9));
  EXPECT_THAT(rig->reason(fits), HasSubstr("has not answered"));
  rig->set_gpus(all);
  rig.decide();
  EXPECT_TRUE(rig.launched(fits));
  EXPECT_EQ(rig.take<Terminate>().at(0).apid, too_many);
}

TEST_F(Gpus, HoldingThemCountsAgainstAUsersPlaceInTheQueue) {
  keep_only(1);
  const Apid holder = rig.post(gpus(1), kAnn);
  const Apid anns = rig.post(gpus(1), kAnn);
  rig.wait(hours(1));
  const Apid bobs = rig.post(gpus(1), kBob);
  rig->charge_user(kBob, hours(2));
  rig.exit(holder);
  EXPECT_TRUE(rig.launched(bobs) && !rig.launched(anns));
  EXPECT_DOUBLE_EQ(rig->users().at(0).gpu_seconds, 3600);
}

TEST_F(Gpus, AHolderTakesNoTurnsUntilItLeavesThemIdle) {
  const Apid holder = rig.post(gpus(1));
  rig->report_activity(holder, {.coupled = true, .busy = true, .load = 1});
  Posting gang = rig.posting(wide(8), kBob);
  gang.coupling = Coupling::coupled;
  rig.post(gang);
  EXPECT_TRUE(rig->timetable().find(holder)->exempt);
  rig->report_gpu_use(holder, 0, true);
  rig.decide();
  EXPECT_FALSE(rig->timetable().find(holder)->exempt);
}

TEST_F(Gpus, ALongOneLendsItsGpuToAShortOneAlone) {
  const Apid lender = hold_the_only_one(parkable());
  const Apid long_one = rig.post(lasting(hours(5), gpus(1)));
  EXPECT_THAT(rig.take<TransferGpu>(), IsEmpty());
  const Bytes charged = rig->memory_budget().charged;
  const Apid brief = rig.post(lasting(minutes(1), gpus(1)));
  EXPECT_EQ(rig->memory_budget().charged, charged + kGiB);
  EXPECT_FALSE(rig.launched(brief));
  end_transfer(lender, true);
  EXPECT_TRUE(rig.launched(brief) && rig->displaced(lender));
  rig.exit(brief);
  end_transfer(lender, false);
  EXPECT_FALSE(rig.launched(long_one) || rig->displaced(lender));
  EXPECT_EQ(rig->memory_budget().charged, charged);
}

TEST_F(Gpus, NoneIsParkedWithoutConsentOrWithoutMemoryForIt) {
  const Apid holder = hold_the_only_one(lasting(hours(10), gpus(1)), 40 * kGiB);
  rig.post(lasting(minutes(1), gpus(1)));
  rig.set("/Gpu/ParkAll=true");
  EXPECT_THAT(rig.take<TransferGpu>(), IsEmpty());
  rig.set("/Gpu/ParkAll=false");
  rig->report_gpu_use(holder, kGiB, false);
  rig.decide();
  EXPECT_THAT(rig.take<TransferGpu>(), IsEmpty());
  rig.set("/Gpu/ParkAll=true");
  end_transfer(holder, true);
}

TEST_F(Gpus, AFailedTransferIsTriedAgainLater) {
  const Apid lender = hold_the_only_one(parkable());
  const Apid brief = rig.post(lasting(minutes(1), gpus(1)));
  end_transfer(lender, true, false);
  rig.wait(minutes(9));
  EXPECT_THAT(rig.take<TransferGpu>(), IsEmpty());
  rig.wait(minutes(1));
  end_transfer(lender, true);
  rig.exit(brief);
  end_transfer(lender, false, false);
  EXPECT_FALSE(rig.launched(rig.post(gpus(1))));
  rig.wait(seconds(10));
  end_transfer(lender, false);
}

TEST_F(Gpus, ABorrowerThatOutstaysItsPredictionIsParkedInItsTurn) {
  const Apid lender = hold_the_only_one(parkable());
  Request unknown = parkable();
  unknown.time.reset();
  const Apid borrower = rig.post(unknown);
  end_transfer(lender, true);
  rig.wait(minutes(20));
  end_transfer(borrower, true);
  end_transfer(lender, false);
  rig.exit(lender);
  end_transfer(borrower, false);
}

}  // namespace
}  // namespace psched::gang
