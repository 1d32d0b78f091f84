#include "psched/daemon/outside/parallel_jobs.h"

#include "rig.h"

namespace psched::daemon {
namespace {

struct SeenThread {
  CpuSet mask = CpuSet::range(0, 7);
  Cpu last_cpu = 0;
  double demand = 1;
};

class ParallelJobs : public testing::Test {
 public:
  // Eight CPUs, of which n and n + 4 are one core.
  ParallelJobs() {
    for (Cpu cpu = 0; cpu < 8; ++cpu) hardware.cpus.push_back({.id = cpu, .core = cpu % 4});
  }

  LoginProcess& add(pid_t pid, const std::vector<SeenThread>& threads,
                    std::set<std::string> shared = {}, UserId uid = kAnn) {
    const auto login = std::make_shared<LoginProcess>();
    login->shared_memory = std::move(shared);
    for (const SeenThread& thread : threads) {
      const pid_t id = pid + static_cast<pid_t>(login->threads.size());
      login->masks[id] = thread.mask;
      login->threads.push_back({id, thread.last_cpu, thread.demand});
    }
    busy.push_back({.sample = {.stat = {.id = {pid, 1}}, .uid = uid, .login = login}});
    return *login;
  }

  std::vector<std::vector<pid_t>> pids() const {
    std::vector<std::vector<pid_t>> all;
    for (const ParallelJob& job : parallel_jobs_in(busy)) {
      all.emplace_back();
      for (const auto& process : job.processes) all.back().push_back(process.sample->stat.id.pid);
    }
    std::ranges::sort(all);
    return all;
  }

  // Of the only job, by PE.
  std::vector<std::vector<Cpu>> cpus() const {
    const auto places = places_of(parallel_jobs_in(busy).at(0), hardware);
    std::vector<std::vector<Cpu>> all;
    for (const gang::Place& place : places.value_or(gang::Places{})) all.push_back(place.cpus);
    return all;
  }

  Hardware hardware;
  std::vector<BusyProcess> busy;
};

using Pids = std::vector<std::vector<pid_t>>;
using PlaceCpus = std::vector<std::vector<Cpu>>;

TEST_F(ParallelJobs, AreThreadsOrWhatOneUserJoinsBySharedMemory) {
  add(10, {{}}, {"a"});
  add(20, {{}}, {"b"});
  add(30, {{}}, {"a", "b"});
  add(40, {{}}, {"a"}, kAnn + 1);
  add(50, {{}, {}});
  add(60, {{}, {.demand = 0.2}});
  add(70, {{}, {}}).is_spared = true;
  add(80, {{}}, {"a"}).session = "another";
  EXPECT_EQ(pids(), (Pids{{10, 20, 30}, {50}}));
}

TEST_F(ParallelJobs, OneThatTakesTurnsStaysWhole) {
  add(10, {{.demand = 0.1}}).apid = Apid{7};
  add(20, {{.demand = 0.1}}).apid = Apid{7};
  EXPECT_EQ(pids(), (Pids{{10, 20}}));
}

TEST_F(ParallelJobs, AreTakenWhereTheyRunAndABoundThreadKeepsItsCore) {
  add(10, {{.last_cpu = 5}, {.last_cpu = 5}}, {"a"});
  add(20, {{.mask = CpuSet{1, 5}, .last_cpu = 1}}, {"a"});
  EXPECT_EQ(cpus(), (PlaceCpus{{6, 7}, {1, 5}}));
}

TEST_F(ParallelJobs, WithMoreRanksThanCpusShareOnePlace) {
  for (const pid_t pid : {10, 20, 30}) add(pid, {{.mask = CpuSet{2, 3}}}, {"a"});
  EXPECT_EQ(cpus(), (PlaceCpus{{2, 3}}));
}

TEST_F(ParallelJobs, ThatNeedUnmanagedCpusAreLeft) {
  add(10, {{.mask = CpuSet{7, 8}}, {.mask = CpuSet{7, 8}}});
  EXPECT_EQ(cpus(), PlaceCpus{});
}

}  // namespace
}  // namespace psched::daemon
