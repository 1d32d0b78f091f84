// The daemon's services on fake ports, and the steps that an aprun takes.
#pragma once

#include <gmock/gmock.h>

#include "config/parameters.h"
#include "fake_images.h"
#include "fake_job_store.h"
#include "fake_kernel.h"
#include "fake_loop.h"
#include "fakes.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

using std::chrono::milliseconds;
using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

inline constexpr UserId kAnn = 1001;
inline constexpr UserId kBob = 1002;

using FakeClientPtr = std::shared_ptr<FakeClient>;

struct Aprun {
  FakeClientPtr client;
  Apid apid{};
  pid_t shepherd = 0;

  pid_t pid() const { return client->peer().pid; }
};

// A root daemon on two nodes of one CPU each. An application takes both unless it says otherwise.
class DaemonTest : public testing::Test {
 public:
  static gang::Request wide(unsigned pes = 2) { return {.parts = {{.pes = pes}}}; }

  DaemonTest() {
    for (unsigned cpu = 0; cpu < 2; ++cpu) {
      setup.hardware.cpus.push_back({cpu, cpu, cpu, cpu, cpu});
      setup.hardware.numa.push_back({cpu, 16 * kGiB, {{cpu, 10}, {1 - cpu, 20}}});
    }
    setup.configured = {.slice_ms = 100, .migrate_enabled = false, .log_level = LogLevel::error};
    restart();
  }
  ~DaemonTest() override { EXPECT_EQ(log::errors_logged(), errors_before_); }

  // As after a crash: only the storage and the kernel are as they were.
  void restart() {
    services_.reset();
    loop.drop_tasks();
    kernel.forget_calls();
    std::vector<AppRecord> records;
    for (const auto& [apid, record] : storage.journal) records.push_back(record);
    slicer_ = std::make_unique<FakeSlicer>(loop);
    services_ =
        std::make_unique<Services>(setup,
                                   Ports{loop, kernel, storage, job_store, images, directory,
                                         *slicer_, monitor, outside, publisher, descriptors_},
                                   records);
    loop.run();
  }
  void configure(const std::string& assignment) {
    assign_parameter(setup.configured, assignment);
    restart();
  }

  FakeClientPtr connect(UserId uid, pid_t pid = 0) {
    return std::make_shared<FakeClient>(Peer{pid != 0 ? pid : kernel.spawn(uid), uid, {uid}});
  }
  // Returns the same client, once all that follows at once has happened.
  FakeClientPtr send(const FakeClientPtr& client, const protocol::ToDaemon& request) {
    client->serve([&] { services_->dispatch(client, request); });
    loop.run();
    return client;
  }
  FakeClientPtr send_as(UserId uid, const protocol::ToDaemon& request) {
    return send(connect(uid), request);
  }

  Aprun post(UserId uid = kAnn, const gang::Request& request = wide()) {
    const FakeClientPtr client = send_as(uid, protocol::Post{.request = request});
    return {client, client->take<protocol::Posted>().value().apid};
  }
  void join(Aprun& aprun) {
    aprun.shepherd = kernel.spawn(aprun.client->peer().uid, aprun.pid());
    send(aprun.client, protocol::Join{aprun.shepherd, protocol::ShepherdLinks{3, 4}});
  }
  // Its PEs run, perhaps still outside its cgroups.
  Aprun start(UserId uid = kAnn, const gang::Request& request = wide()) {
    Aprun aprun = post(uid, request);
    EXPECT_TRUE(aprun.client->take<protocol::Placed>());
    join(aprun);
    EXPECT_TRUE(aprun.client->take<protocol::Start>());
    send(aprun.client, protocol::Started{std::vector<int>(request.pes(), 7)});
    return aprun;
  }
  Aprun launch(UserId uid = kAnn, const gang::Request& request = wide()) {
    Aprun aprun = start(uid, request);
    while (services_->applications().find(aprun.apid)->joining) loop.run(milliseconds(1));
    return aprun;
  }
  void reattach(Aprun& aprun) {
    aprun.client =
        send(connect(aprun.client->peer().uid, aprun.pid()), protocol::Reattach{aprun.apid});
  }
  void tick() {
    services_->tick();
    loop.run();
  }
  void end(pid_t pid) {
    kernel.end(pid);
    loop.run();
  }

  // "closed" also once it has left the table.
  std::string state(const Aprun& aprun) const {
    const Application* app = services_->applications().find(aprun.apid);
    return std::string(name_of(app != nullptr ? app->state() : State::closed));
  }
  FakeKernel::Group& group(const Aprun& aprun) {
    return kernel.groups.at("/" + apteam_name(aprun.apid));
  }
  Duration in_slices(const Aprun& aprun) const {
    return services_->applications().find(aprun.apid)->in_slices(loop.now());
  }

  daemon::Setup setup{protocol::RunDirectory("/nonexistent")};
  FakeLoop loop;
  FakeKernel kernel{loop};
  FakeStorage storage;
  FakeJobStore job_store{loop, kernel};
  FakeImages images{loop};
  FakeDirectory directory;
  FakeMonitor monitor;
  FakeOutside outside;
  FakePublisher publisher;

 private:
  unsigned errors_before_ = log::errors_logged();
  DescriptorBudget descriptors_{1000};
  std::unique_ptr<FakeSlicer> slicer_;
  std::unique_ptr<Services> services_;
};

}  // namespace psched::daemon
