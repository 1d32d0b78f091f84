#pragma once

#include <deque>
#include <map>
#include <set>

#include "fake_kernel.h"
#include "psched/daemon/checkpoint/images.h"

namespace psched::daemon {

// The test plays psched_criu, by sending each run its news.
class FakeImages final : public Images {
 public:
  struct Run {
    protocol::CheckpointOrder order;
    CriuRun::OnNews tell;
    unsigned consents = 0;
    bool closed = false;
    Task on_consent = [] {};
  };

  explicit FakeImages(Loop& loop) : loop_(loop) {}

  std::string obstacle() const override { return {}; }
  std::vector<AppRecord> load() override {
    std::vector<AppRecord> all;
    for (const auto& [apid, record] : records) all.push_back(record);
    return all;
  }
  void commit(const AppRecord& record, Storage::Saved saved) override {
    if (problem.empty()) records[record.posting.apid] = record;
    loop_.post([this, saved] { saved(problem); });
  }
  void erase(Apid apid) override { records.erase(apid); }
  bool is_gone(const std::string& path) const override { return gone.contains(path); }
  std::unique_ptr<CriuRun> start(protocol::CheckpointOrder order, kernel::Descriptor /*notes*/,
                                 CriuRun::OnNews on_news) override {
    runs.push_back({std::move(order), std::move(on_news)});
    return std::make_unique<Handle>(runs.back());
  }

  std::map<Apid, AppRecord> records;
  std::deque<Run> runs;  // All that were ever started.
  std::set<std::string> gone;
  std::string problem;  // While there is one, nothing is committed.

 private:
  class Handle final : public CriuRun {
   public:
    explicit Handle(Run& run) : run_(run) {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() override { run_.closed = true; }
    void consent() override {
      ++run_.consents;
      run_.on_consent();
    }

   private:
    Run& run_;
  };

  Loop& loop_;
};

}  // namespace psched::daemon
