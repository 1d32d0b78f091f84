#include "rig.h"

namespace psched::gang {
namespace {

// As in tests/fixtures/alps-test-system.xml.
Hardware alps_test_system() {
  std::vector<NodeSpec> nodes;
  for (NumaId nid = 44; nid < 64; ++nid) {
    nodes.push_back({nid, nid < 56 ? 1U : 2U, kMiB * (nid < 56 ? 1000 : nid < 60 ? 3000 : 2000)});
  }
  Hardware hardware = hardware_of(nodes);
  for (auto& numa : hardware.numa) numa.distance.clear();
  return hardware;
}

TEST(AlpsTutorial, AcceptsWhatItAccepts) {
  Rig rig(alps_test_system(), {kStrict});
  const NodeSet large = NodeSet::range(56, 59);
  EXPECT_THAT(rig.nids_for(wide(4)), ElementsAre(56, 56, 57, 57));
  EXPECT_THAT(rig.nids_for(one({.pes = 4, .pes_per_node = 1})), ElementsAre(44, 45, 46, 47));
  EXPECT_THAT(rig.nids_for(one({.pes = 4, .pes_per_node = 2})), ElementsAre(56, 56, 57, 57));
  EXPECT_THAT(rig.nids_for(one({.pes = 2, .depth = 2, .nodes = large})), ElementsAre(56, 57));
  EXPECT_THAT(rig.nids_for(one({.memory_per_pe = 1000 * kMiB})), ElementsAre(44));
  EXPECT_THAT(rig.nids_for(one({.memory_per_pe = 3000 * kMiB})), ElementsAre(56));
  for (const Bytes megabytes : {1500, 500}) {
    EXPECT_THAT(rig.nids_for(one({.pes = 2, .pes_per_node = 2, .memory_per_pe = megabytes * kMiB})),
                ElementsAre(56, 56));
  }
  EXPECT_THAT(rig.nids_for(on(NodeSet::range(44, 55), 2)), ElementsAre(44, 45));
}

TEST(AlpsTutorial, RefusesWhatItRefusesInItsWords) {
  Rig rig(alps_test_system(), {kStrict});
  EXPECT_THAT(rig.refusal(one({.pes = 4, .pes_per_node = 4})),
              HasSubstr("-N * -d values are invalid for this system"));
  EXPECT_THAT(rig.refusal(one({.pes = 8, .depth = 2, .nodes = NodeSet::range(56, 59)})),
              HasSubstr("at least one command's user NID list is short"));
  EXPECT_THAT(rig.refusal(one({.memory_per_pe = 3001 * kMiB})),
              HasSubstr("request exceeds max memory"));
  EXPECT_THAT(rig.refusal(one({.pes = 2, .pes_per_node = 2, .memory_per_pe = 1501 * kMiB})),
              HasSubstr("request exceeds max CPUs, memory"));
}

TEST(PschedTalk, MapsItsThreeExamples) {
  Rig rig(uniform(5, 16));
  const auto mapping = [&](unsigned pes, unsigned per_node) {
    return rig.nids_for(one({.pes = pes, .pes_per_node = per_node}, {.msp = true}));
  };
  EXPECT_THAT(mapping(10, 4), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1, 2, 2));
  EXPECT_THAT(mapping(10, 2), ElementsAre(0, 0, 1, 1, 2, 2, 3, 3, 4, 4));
  EXPECT_THAT(mapping(5, 1), ElementsAre(0, 1, 2, 3, 4));
}

TEST(Refusals, SayWhatToChange) {
  Rig rig(uniform(4, 2, kGiB));
  EXPECT_EQ(rig.refusal(wide(12)),
            "-n 12 needs 12 CPUs but this machine has 8, and psched places on one host; use -n 8 "
            "or fewer");
  EXPECT_THAT(rig.refusal(one({.depth = 9})), HasSubstr("lower -d"));
  EXPECT_THAT(rig.refusal(one({.pes = 5, .pes_per_node = 1})), HasSubstr("use -n 4 or fewer"));
  EXPECT_THAT(rig.refusal(one({.pes = 16, .pes_per_node = 8})), HasSubstr("needs 2 hosts"));
  EXPECT_THAT(rig.refusal(on({9})), HasSubstr("no node 9; choose -L from 0-3"));
  EXPECT_THAT(rig.refusal(one({.memory_per_pe = 5 * kGiB})), HasSubstr("lower -m"));
  EXPECT_THAT(rig.refusal(wide(1, {.msp = true})), HasSubstr("drop --msp"));
  EXPECT_THAT(rig.refusal(one({.architecture = "bw"})), HasSubstr("-a xt"));
  EXPECT_EQ(rig.refusal(one({.architecture = "XT3"})), "accepted");
  EXPECT_THAT(rig.refusal(one({.hard_labels = {"red"}})), HasSubstr("label 'red'"));
  EXPECT_THAT(rig.refusal(one({.pinned = {{8}}})), HasSubstr("choose from 0-7"));
  EXPECT_THAT(rig.refusal(wide(0)), HasSubstr("at least 1"));
  EXPECT_THAT(rig.refusal(one({.pes = 1'000'000'000, .depth = 1'000'000})), HasSubstr("one host"));
  EXPECT_THAT(rig.refusal(one({.pes = 65536, .depth = 65536, .memory_per_pe = UINT64_MAX})),
              HasSubstr("lower -m"));
  EXPECT_THAT(rig.refusal({.parts = {{.pes = 5}, {.pes = 5}}}), HasSubstr("together need 10 CPUs"));
  EXPECT_THROW(rig.post(wide(12)), Error);
  EXPECT_THAT(rig->posted(), IsEmpty());
}

TEST(Strategies, OnlyBalanceTakesAFreshNodeForASecondApplication) {
  for (const std::string strategy : {"utilize", "balance", "compact"}) {
    Rig rig(uniform(2, 4), {"/Place/Strategy=" + strategy});
    const Apid first = rig.post(wide(1));
    EXPECT_EQ(rig.nodes(rig.post(wide(1))) != rig.nodes(first), strategy == "balance") << strategy;
  }
}

TEST(Strategies, OnlyCompactSlicesRatherThanScatter) {
  for (const std::string strategy : {"utilize", "balance", "compact"}) {
    Rig rig(uniform(2, 2), {"/Place/Strategy=" + strategy});
    rig.post(on({0}));
    rig.post(on({1}));
    EXPECT_EQ(rig.nodes(rig.post(wide(2))).size(), strategy == "compact" ? 1 : 2) << strategy;
    EXPECT_EQ(rig->parties().size(), strategy == "compact" ? 2 : 1) << strategy;
  }
}

TEST(Topology, ChoosesNodesThatAreNearEachOther) {
  Hardware hardware = uniform(4, 2);
  for (auto& numa : hardware.numa) {
    for (auto& [to, distance] : numa.distance)
      distance = to == numa.id ? 10 : to % 2 == numa.id % 2 ? 12 : 30;
  }
  Rig rig(hardware);
  EXPECT_THAT(rig.nids_for(wide(4)), ElementsAre(0, 0, 2, 2));
  rig.post(on({2}, 2));
  EXPECT_THAT(rig.nids_for(wide(4)), ElementsAre(1, 1, 3, 3));
}

TEST(Topology, TakesWholeCoresBeforeSiblingThreads) {
  Rig rig(hardware_of({{0, 4}, {1, 4}}, 2));
  EXPECT_EQ(cpus_of(rig.assess(wide(4)).places), (CpuSet{0, 2, 4, 6}));
  EXPECT_EQ(cpus_of(rig.assess(wide(5)).places), (CpuSet{0, 1, 2, 4, 6}));
  rig.post(wide(1));
  EXPECT_EQ(rig.cpus(rig.post(wide(1))), CpuSet{2});
  EXPECT_THAT(rig.refusal(one({.pes = 5, .threads_per_core = 1})), HasSubstr("has 4 under -j"));
}

TEST(Topology, KeepsAnApplicationUnderOneCache) {
  Hardware hardware = uniform(1, 8);
  for (auto& cpu : hardware.cpus) cpu.l3 = cpu.id / 4;
  Rig rig(hardware);
  rig.post(wide(2));
  EXPECT_EQ(rig.cpus(rig.post(wide(3))), (CpuSet{4, 5, 6}));
  EXPECT_EQ(rig.cpus(rig.post(wide(1))), CpuSet{7});
}

TEST(Topology, CopesWithNodesThatLackCpusOrMemory) {
  Rig rig(hardware_of({{0, 2, kGiB}, {2, 0, 8 * kGiB}, {3, 4, 0}, {8, 1, kGiB}}));
  EXPECT_THAT(rig->nodes(), SizeIs(4));
  EXPECT_THAT(rig->nodes()[1].cpus, IsEmpty());
  const Place place = rig.assess(on({3})).places.at(0);
  EXPECT_EQ(place.nid, 3);
  EXPECT_EQ(place.numa, 2);
  EXPECT_TRUE(rig.launched(rig.post(wide(7))));
  EXPECT_THAT(rig.refusal(on({2})), HasSubstr("NID list is short"));
}

TEST(NodeTypes, CutTheSameMachine) {
  Hardware hardware = hardware_of({{1, 4}, {3, 4}, {5, 4}, {7, 4}}, 2);
  for (auto& cpu : hardware.cpus) cpu.package = cpu.id / 8;
  const std::map<std::string, unsigned> counts{{"host", 1}, {"package", 2}, {"l3", 4}, {"core", 8}};
  for (const auto& [type, count] : counts) {
    Rig rig(hardware, {"/Machine/NodeType=" + type});
    Bytes memory = 0;
    for (const NodeStatus& node : rig->nodes()) memory += node.memory;
    EXPECT_EQ(rig->nodes().back().nid, count - 1) << type;
    EXPECT_EQ(memory, 64 * kGiB) << type;
    rig.post(wide(3));
    EXPECT_EQ(numa_of(rig->places(rig.post(one({.depth = 4})))).size(), 1) << type;
    EXPECT_TRUE(rig.launched(rig.post(one({.depth = 16})))) << type;
  }
}

TEST(Flags, AWidePeSpansNodesUnlessTheyAreStrict) {
  EXPECT_THAT(Rig(uniform(4, 2)).assess(one({.pes = 2, .depth = 3})).places.at(1).cpus, SizeIs(3));
  EXPECT_THAT(Rig(uniform(4, 2), {kStrict}).refusal(one({.depth = 3})), HasSubstr("-N * -d"));
}

TEST(Flags, CapitalNCountsPerHostWithSOrWhenTooLargeForANode) {
  Rig rig(uniform(2, 12));
  EXPECT_THAT(rig.assess(one({.pes = 24, .pes_per_node = 24})).places, SizeIs(24));
  EXPECT_THAT(rig.nids_for(one({.pes = 4, .pes_per_node = 4, .pes_per_numa = 2})),
              ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(rig.refusal(one({.pes = 8, .pes_per_node = 4, .pes_per_numa = 2})),
              HasSubstr("2 hosts"));
}

TEST(Flags, NarrowTheMachine) {
  Rig rig(uniform(3, 4));
  EXPECT_THAT(rig.nids_for(one({.excluded = {0, 1}})), ElementsAre(2));
  EXPECT_THAT(rig.nids_for(one({.numa = NumaSet{1}})), ElementsAre(1));
  EXPECT_THAT(rig.refusal(one({.pes = 5, .numa_per_node = 1})), HasSubstr("use -n 4 or fewer"));
  EXPECT_EQ(cpus_of(rig.assess(wide(6, {.specialized_cpus = 2})).places),
            (CpuSet{0, 1, 4, 5, 8, 9}));
  const Places pinned = rig.assess(one({.pes = 3, .pinned = {{7}, {2, 3}}})).places;
  EXPECT_THAT(pinned.at(1).cpus, ElementsAre(2, 3));
  EXPECT_EQ(pinned.at(2), pinned.at(0));

  Posting confined = rig.posting(wide(2));
  confined.confined = CpuSet{5, 9};
  EXPECT_EQ(rig.cpus(rig.post(confined)), (CpuSet{5, 9}));
  confined.request = wide(3);
  EXPECT_THAT(rig->assess(confined).reason, HasSubstr("its batch job has 2"));
}

TEST(Flags, HardLabelsBindAndSoftOnesYield) {
  Rig rig(uniform(3, 1));
  rig->set_node_attributes(2, {.labels = {"", "red"}});
  EXPECT_THAT(rig.nids_for(one({.soft_labels = {"red"}})), ElementsAre(2));
  EXPECT_THAT(rig.nids_for(one({.soft_labels = {"blue"}})), ElementsAre(0));
  rig.post(one({.hard_labels = {"red"}}));
  EXPECT_THAT(rig.nids_for(one({.hard_labels = {"red"}})), ElementsAre(2));
  EXPECT_THAT(rig.nids_for(one({.soft_labels = {"red"}})), ElementsAre(0));
}

TEST(Flags, ExclusiveKeepsOthersOffItsNodes) {
  Rig rig(uniform(2, 2));
  const Apid first = rig.post(wide(1));
  EXPECT_EQ(rig.nodes(rig.post(wide(1, {.exclusive = true}))), NodeSet{1});
  EXPECT_EQ(rig.nodes(rig.post(wide(2))), rig.nodes(first));
  EXPECT_FALSE(rig.launched(rig.post(wide(1, {.exclusive = true}))));
}

TEST(Flags, MpmdServesTheFussiestPartFirstAndNumbersInOrder) {
  Rig rig(uniform(2, 2));
  EXPECT_THAT(rig.nids_for({.parts = {{.pes = 2}, {.depth = 2, .nodes = NodeSet{0}}}}),
              ElementsAre(1, 1, 0));
}

TEST(Msps, AreAlignedGroups) {
  Rig rig(uniform(1, 8));
  rig.post(one({.pinned = {{1}}}));
  EXPECT_THAT(rig.assess(wide(1, {.msp = true})).places.at(0).cpus, ElementsAre(4, 5, 6, 7));
}

TEST(Accelerated, NeedsAdjacentNodesPowersOfTwoAndAGasid) {
  Rig rig(uniform(4, 6), {kSpaceSharing, "/Machine/Gasids=1"});
  const Request accelerated{.accelerated = true};
  EXPECT_THAT(rig.refusal(one({.pes = 3, .pes_per_node = 3}, accelerated)),
              HasSubstr("power of two"));
  rig.post(on({1}, 6));
  const Apid first = rig.post(wide(6, accelerated));
  EXPECT_THAT(nids(rig->places(first)), ElementsAre(2, 2, 2, 2, 3, 3));
  const Apid second = rig.post(wide(1, accelerated));
  EXPECT_THAT(rig->reason(second), HasSubstr("global address space id"));
  rig.exit(first);
  EXPECT_TRUE(rig.launched(second));
}

TEST(OutsideLoad, IsShownAndAvoided) {
  Rig rig(uniform(1, 2));
  rig->report_outside_load({{0, 0.9}});
  EXPECT_EQ(rig.cpus(rig.post(wide(1))), CpuSet{1});
  EXPECT_THAT(rig->nodes()[0].outside_load, ElementsAre(0.9, 0));
}

}  // namespace
}  // namespace psched::gang
