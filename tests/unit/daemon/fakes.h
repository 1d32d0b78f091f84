// The daemon's other ports, in memory and on the loop's thread.
#pragma once

#include <algorithm>

#include "gang/rotation/rotation.h"
#include "psched/daemon/services.h"

namespace psched::daemon {

// Follows the real rotation.
class FakeSlicer final : public Slicer {
 public:
  explicit FakeSlicer(Loop& loop) : loop_(loop), timer_(loop) {}

  void on_news(Task news) override { news_ = std::move(news); }
  std::uint64_t send(Order order) override {
    for (const GangPtr& gang : order.maybe_running) {
      gangs_[gang->apid()] = gang;
      if (!gangs_.at(gang->apid())->running()) gang->team().freezer().freeze();
    }
    if (!order.changes.empty()) rotation_.follow(order.changes);
    for (const Apid apid : order.wanting_slice_now) rotation_.request_slice(apid);
    ++report_.orders_done;
    advance();
    return report_.orders_done;
  }
  Report take_report() override {
    return std::exchange(report_, {.orders_done = report_.orders_done});
  }
  bool listen() override { return report_.turns.empty(); }

 private:
  void advance() {
    const gang::Switch change = rotation_.advance(loop_.now(), loop_.wall_now());
    for (const Apid apid : change.freeze) turn(*gangs_.at(apid), false);
    for (const Apid apid : change.fill) turn(*gangs_.at(apid), false);
    for (const Apid apid : change.thaw) turn(*gangs_.at(apid), true);
    timer_.at(rotation_.next_switch(), [this] { advance(); });
    loop_.post(news_);
  }
  void turn(Gang& gang, bool on) {
    on ? gang.team().freezer().thaw() : gang.team().freezer().freeze();
    gang.set_mode(on ? gang::Mode::running : gang::Mode::frozen, loop_.now());
    report_.turns.push_back({gang.apid(), on, loop_.now()});
  }

  Loop& loop_;
  Timer timer_;
  Task news_;
  gang::Rotation rotation_;
  std::map<Apid, GangPtr> gangs_;
  Report report_;
};

class FakeStorage : public Storage {
 public:
  bool save(AppRecord& record) override {
    if (!full) journal[record.posting.apid] = record;
    return !full;
  }
  void erase(Apid apid) override { journal.erase(apid); }
  void add(protocol::Account account) override {
    journal.erase(account.apid);
    accounts.push_back(std::move(account));
  }
  void add(protocol::AuditEntry entry) override { audit.push_back(std::move(entry)); }
  void add(protocol::OutsideUse use) override { outside_seconds[use.uid] += use.cpu_seconds; }
  void find(Query /*query*/, Found found) override { found({}, "there is no database"); }
  void save(db::PastUse past) override { past_use_ = std::move(past); }
  const db::PastUse& past_use() const override { return past_use_; }
  std::vector<protocol::Account> take_recent_runs() override { return {}; }
  const db::PersistentState& inherited() const override { return state_; }
  void save(const db::PersistentState& state, Saved saved) override {
    if (!full) state_ = state;
    if (saved) saved(full ? "the disk is full" : "");
  }
  Apid last_apid() const override { return last_apid_; }
  void count_used(Apid apid) override { last_apid_ = std::max(last_apid_, apid); }
  const std::string& problem() const override { return problem_; }

  bool full = false;
  std::map<Apid, AppRecord> journal;
  std::vector<protocol::Account> accounts;
  std::vector<protocol::AuditEntry> audit;
  std::map<UserId, double> outside_seconds;

 private:
  db::PersistentState state_;
  db::PastUse past_use_;
  Apid last_apid_{};
  std::string problem_;
};

// Everyone is called by their number, and has it as their name.
class FakeDirectory : public Directory {
 public:
  void identify(const Peer& peer, Duration timeout, Then then) override {
    find_user(std::to_string(peer.uid), timeout, then);
  }
  void find_user(const std::string& name, Duration /*timeout*/, Then then) override {
    then(silent ? std::nullopt : std::optional(user_now(name)));
  }
  void find_group(const std::string& name, Duration timeout, Then then) override {
    find_user(name, timeout, then);
  }
  DirectoryEntry user_now(const std::string& name) override { return {std::stoul(name), name}; }
  DirectoryEntry group_now(const std::string& name) override { return user_now(name); }

  bool silent = false;
};

class FakeMonitor final : public Monitor {
 public:
  void on_measurements(std::function<void(const Measurements&)> given) override {
    report = std::move(given);
  }
  void watch(MonitoredGang target) override { watched[target.gang->apid()] = target; }
  void forget(Apid apid) override { watched.erase(apid); }
  void set_growth_step(Bytes /*step*/) override {}
  void set_contention(std::map<Apid, std::optional<Contention>> /*changed*/) override {}

  std::function<void(const Measurements&)> report;
  std::map<Apid, MonitoredGang> watched;
};

// No process bypasses aprun.
class FakeOutside final : public OutsidePort {
 public:
  void scan(const std::string& /*scope*/,
            std::function<void(const ProcessScan&)> /*then*/) override {}
  void watch(const std::optional<std::string>& /*scope*/, Task /*rose*/) override {}
  std::string obstacle(const std::string& /*scope*/) const override { return "this is a fake"; }
  void control(std::vector<ProcessSample> /*wanted*/) override {}
  std::string plan_group(const std::string& session, Apid /*apid*/) override { return session; }
  std::optional<int> pending_signal(pid_t /*pid*/) const override { return std::nullopt; }
  GangPtr make_gang() override { return nullptr; }
};

class FakePublisher final : public Publisher {
 public:
  void publish(const StatusReport& report) override { shown = report.snapshot(); }
  Time next_allowed() const override { return {}; }

  gang::Snapshot shown;
};

class FakeClient final : public Client {
 public:
  using Client::Client;

  void reply(const protocol::FromDaemon& message) override { tell(message); }
  void tell(const protocol::FromDaemon& event) override { received.push_back(event); }
  void expect_long_reply() override {}
  void reply_at_length(protocol::FromDaemon message) override { tell(message); }
  void on_hangup(Task /*task*/) override {}

  // The first message of that kind that has not been taken.
  template <class Message>
  std::optional<Message> take() {
    const auto found = std::ranges::find_if(
        received, [](const auto& any) { return std::holds_alternative<Message>(any); });
    if (found == received.end()) return std::nullopt;
    Message message = std::get<Message>(*found);
    received.erase(found);
    return message;
  }
  // The text of the first Failure or Notice, or "".
  template <class Message>
  std::string text_of() {
    return take<Message>().value_or(Message{}).text;
  }

  std::vector<protocol::FromDaemon> received;
};

}  // namespace psched::daemon
