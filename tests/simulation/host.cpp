#include "host.h"

#include <utility>

namespace psched::daemon::simulation {

void LaggingDirectory::find_user(const std::string& name, Duration /*timeout*/, Then then) {
  const Task answer = [then = std::move(then), user = user_now(name)] { then(user); };
  dice_.one_in(4) ? daemon_.notify(answer) : answer();
}

void LaggingPublisher::publish(const StatusReport& report) {
  shown = report.snapshot();
  next_allowed_ = agenda_.dice.one_in(2) ? agenda_.now() + agenda_.dice.up_to(50ms) : Time();
}

Host::Host(Agenda& its_agenda) : agenda(its_agenda) {
  choose_setup();
  kernel.on_cgroup_thread = [&thread = daemon.add_thread(10ms)](Task task) {
    thread.post(std::move(task));
  };
  kernel.on_new_thread = [this](Task task) { daemon.within(500ms, std::move(task)); };
  kernel.notify = [this](Task task) { daemon.notify(std::move(task)); };
  criu.on_restored = [this](const Program& program) { check_is_alone(program); };
  daemon.after_each_task = [this] { note_changes(); };
  start_daemon();
}

void Host::choose_setup() {
  const unsigned nodes = dice.between(1, 3);
  const unsigned width = dice.between(nodes == 1 ? 2 : 1, 2);
  for (unsigned node = 0; node < nodes; ++node) {
    for (Cpu cpu = node * width; cpu < (node + 1) * width; ++cpu)
      setup.hardware.cpus.push_back({cpu, cpu, node, node, node});
    auto& numa = setup.hardware.numa.emplace_back(Hardware::NumaNode{node, 4 * kGiB});
    for (unsigned other = 0; other < nodes; ++other) numa.distance[other] = other == node ? 10 : 20;
  }
  setup.hardware.described = dice.one_in(5);
  Settings& settings = setup.configured;
  if (dice.one_in(2)) settings.slice_ms = dice.one_of({20, 100});
  if (dice.one_in(3)) settings.cpu_oversubscription = dice.one_of({1, 2});
  if (dice.one_in(3)) settings.node_type = NodeType::core;
  settings.strict_turns = dice.one_in(6);
  settings.migrate_enabled = !dice.one_in(5);
  settings.checkpoint_to_preempt = dice.one_in(2);
  settings.kill_grace_seconds = settings.resize_seconds = 1;
  settings.log_level = agenda.traces() ? LogLevel::info : LogLevel::error;
  using enum gang::Sharing;
  kernel.can_share = dice.one_of({none, equal, weighted, weighted});
  agenda.trace("NUMA nodes: {}, each with CPUs: {}", nodes, width);
}

void Host::run(Duration span) {
  const Time end = agenda.now() + span;
  for (bool more = true; more;) {
    try {
      more = agenda.step(end);
    } catch (const Crash&) {
      crash_daemon();
    }
  }
}

void Host::start_daemon() {
  agenda.trace("the daemon starts");
  guardian_.reset();
  std::vector<AppRecord> records;
  for (const auto& [apid, record] : storage.journal) records.push_back(record);
  slicer_ = std::make_unique<LaggingSlicer>(agenda, daemon, slicer_thread_);
  services_ =
      std::make_unique<Services>(setup,
                                 Ports{daemon, kernel, storage, job_store, criu, directory_,
                                       *slicer_, monitor, outside_, publisher, descriptors_},
                                 std::move(records));
  measure();
  // On a machine that is not described, a tick would read the real one's load.
  if (setup.hardware.described) tick();
}

void Host::crash_daemon() {
  if (!slicer_) return;
  agenda.trace("the daemon dies");
  daemon.die();
  next_tick_.cancel();
  next_measurement_.cancel();
  for (const ConnectionPtr& connection : std::exchange(connections, {})) connection->drop();
  services_.reset();
  slicer_.reset();
  storage.lose_unwritten();
  monitor.watched.clear();
  last_seen_.clear();
  // The next daemon's guardian takes over only once this one has thawed everything.
  agenda.after(dice.up_to(50ms), [this] {
    guardian_.emplace(kernel, storage);
    agenda.after(10ms, [this] { guard(); });
    agenda.after(dice.up_to(2s), [this] { start_daemon(); });
  });
}

void Host::stop_daemon() {
  if (is_up()) services_->save_applications();
  crash_daemon();
}

void Host::reboot() {
  agenda.trace("the machine loses power");
  crash_daemon();
  guardian_.reset();
  kernel.processes.clear();
  kernel.groups.clear();
  kernel.boot += '+';
  storage.journal.clear();
}

void Host::guard() {
  if (!guardian_) return;
  guardian_->look(agenda.wall_now());
  agenda.after(50ms, [this] { guard(); });
}

void Host::tick() {
  next_tick_.after(500ms, [this] {
    tick();
    services_->tick();
  });
}

// What it reports may be out of date when it arrives.
void Host::measure() {
  next_measurement_.after(50ms + dice.up_to(1s), [this] { measure(); });
  Measurements found;
  for (const auto& [apid, target] : monitor.watched) {
    if (target.pids.empty() || dice.one_in(2)) continue;
    if (dice.one_in(20)) found.with_strays.push_back(apid);
    if (dice.one_in(4)) found.asleep[apid] = dice.one_in(3);
    found.activity[apid] = {.coupled = dice.one_in(4),
                            .busy = dice.one_in(2),
                            .load = static_cast<double>(target.places.size())};
    const Bytes resident = dice.between(1, 200) * kMiB;
    found.memory[apid] = {.use = {{target.places.at(0).numa, resident}},
                          .resident = resident,
                          .migrations = target.migrations};
    found.cpu_time[apid] = target.gang->clocks(agenda.now()).thawed;
  }
  if (!found.memory.empty()) daemon.post([this, found] { monitor.report(found); });
}

void Host::note_changes() {
  for (const auto& [apid, app] : applications()) {
    const std::pair seen(app.state(), app.move.has_value());
    if (std::exchange(last_seen_[apid], seen) == seen) continue;
    agenda.trace("application {} is {}{}", apid, name_of(app.state()), app.move ? ", moving" : "");
    on_change(apid);
  }
}

ConnectionPtr Host::connect(pid_t pid, Connection::Receive receive) {
  if (!is_up()) return nullptr;
  std::erase_if(connections, [](const ConnectionPtr& one) { return !one->is_open(); });
  const UserId uid = kernel.processes.at(pid).uid;
  return connections.emplace_back(std::make_shared<Connection>(
      agenda, daemon, Peer{pid, uid, {uid}},
      [this](const ClientPtr& client, const protocol::ToDaemon& request) {
        services_->dispatch(client, request);
      },
      std::move(receive)));
}

const std::map<Apid, Application>& Host::applications() const {
  static const std::map<Apid, Application> kNone;
  return is_up() ? services_->applications().all() : kNone;
}

void Host::check_is_alone(const Program& program) const {
  for (const Program& other : programs) {
    const bool runs = other.started && other.is_alive() && is_alive(other.aprun);
    require(&other == &program || !runs || other.script.id != program.script.id,
            "{} runs twice at once", program.script.id);
  }
}

}  // namespace psched::daemon::simulation
