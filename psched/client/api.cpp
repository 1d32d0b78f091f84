// The installed interface, over Connection and Status. Its types are copies, so that the daemon's
// own can change from release to release.
#include <poll.h>
#include <psched/client.h>

#include <algorithm>

#include "kernel_iface/clock.h"
#include "psched/client/connection.h"
#include "psched/client/status.h"

namespace psched::api {
namespace {

// The public enums are the daemon's, value for value.
template <class Public, class Inner>
constexpr bool same_last(Public last, Inner inner) {
  return static_cast<std::size_t>(last) == static_cast<std::size_t>(inner) &&
         static_cast<std::size_t>(last) + 1 == names_of(inner).size();
}
static_assert(same_last(State::suspended, gang::AppState::suspended));
static_assert(same_last(Change::ended, protocol::Change::ended));

Error::Cause public_cause(protocol::Cause cause) {
  switch (cause) {
    case protocol::Cause::refused:
      return Error::Cause::refused;
    case protocol::Cause::busy:
      return Error::Cause::busy;
    case protocol::Cause::unknown:
      return Error::Cause::unknown;
    case protocol::Cause::denied:
      return Error::Cause::denied;
  }
  return Error::Cause::other;
}

// Lets no exception out whose type the caller cannot name.
auto with_public_errors(auto work) {
  try {
    return work();
  } catch (const client::Refusal& refusal) {
    throw Error(public_cause(refusal.cause()), refusal.what());
  } catch (const client::DaemonDown& down) {
    throw Error(Error::Cause::no_daemon, down.what());
  } catch (const std::runtime_error& error) {
    throw Error(Error::Cause::other, error.what());
  }
}

std::vector<unsigned> listed(const NodeSet& nodes) { return {nodes.begin(), nodes.end()}; }

Node public_node(const gang::NodeStatus& node) {
  return {.nid = node.nid,
          .cpus = node.cpus,
          .memory_bytes = node.memory,
          .charged_bytes = node.memory_charged + node.memory_reserved,
          .up = node.attributes.state == gang::NodeState::up,
          .labels = {node.attributes.labels.begin(), node.attributes.labels.end()},
          .partition = node.partition};
}

Application public_application(const gang::AppStatus& app) {
  Application copy{.apid = number(app.apid),
                   .user = app.user,
                   .job = app.job,
                   .state = static_cast<State>(app.state),
                   .reason = app.reason,
                   .in_slices = app.in_slices,
                   .resident_bytes = app.resident};
  for (const gang::CommandStatus& command : app.commands) copy.programs.push_back(command.program);
  for (std::size_t pe = 0; pe < app.places.size(); ++pe) {
    const gang::Place& place = app.places[pe];
    copy.pes.push_back({pe < app.pids.size() ? app.pids[pe] : 0, place.nid, place.cpus});
  }
  return copy;
}

Machine public_machine(const gang::Snapshot& snapshot) {
  Machine machine{.host = snapshot.host, .backend = snapshot.backend};
  std::ranges::transform(snapshot.nodes, std::back_inserter(machine.nodes), public_node);
  std::ranges::transform(snapshot.posted, std::back_inserter(machine.posted), public_application);
  std::ranges::transform(snapshot.launched, std::back_inserter(machine.launched),
                         public_application);
  for (const auto& party : snapshot.parties) {
    std::vector<Apid>& apids = machine.parties.emplace_back();
    for (const psched::Apid apid : party) apids.push_back(number(apid));
  }
  for (const gang::Reservation& kept : snapshot.reservations) {
    machine.reservations.push_back(
        {number(kept.id), kept.user, kept.job, listed(gang::nodes_of(kept.places))});
  }
  for (const gang::Booking& booking : snapshot.bookings) {
    machine.reservations.push_back(
        {number(booking.id), booking.user, "", listed(booking.nodes), booking.start, booking.end});
  }
  return machine;
}

Event public_event(const protocol::FromDaemon& message) {
  if (const auto* event = std::get_if<protocol::Event>(&message)) {
    return {number(event->apid), static_cast<Change>(event->change), event->when, event->text};
  }
  if (const auto* failure = std::get_if<protocol::Failure>(&message)) {
    throw client::Refusal(*failure);
  }
  throw client::DaemonDown("the psched daemon is stopping, so no more events will come");
}

}  // namespace

const char* to_string(State state) { return name_of(static_cast<gang::AppState>(state)).data(); }

const char* to_string(Change change) {
  return name_of(static_cast<protocol::Change>(change)).data();
}

struct Events::Stream {
  client::Connection connection;
};

Events::Events(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}
Events::Events(Events&& other) noexcept = default;
Events& Events::operator=(Events&& other) noexcept = default;
Events::~Events() = default;

int Events::fd() const { return stream_->connection.fd(); }

Event Events::next() {
  return with_public_errors([this] { return public_event(stream_->connection.receive()); });
}

std::optional<Event> Events::next(std::chrono::milliseconds patience) {
  using std::chrono::milliseconds;
  return with_public_errors([&]() -> std::optional<Event> {
    const Time asked = kernel::now();
    while (true) {
      if (const auto message = stream_->connection.try_receive()) return public_event(*message);
      const milliseconds waited = std::chrono::floor<milliseconds>(kernel::now() - asked);
      if (waited >= patience) return std::nullopt;
      pollfd readable{fd(), POLLIN};
      poll(&readable, 1,
           static_cast<int>(std::min(patience - waited, milliseconds(INT32_MAX)).count()));
    }
  });
}

struct Client::Daemon {
  protocol::RunDirectory directory;
  std::optional<client::Status> status;

  explicit Daemon(protocol::RunDirectory where) : directory(std::move(where)) {}

  template <class Reply = protocol::Done>
  Reply ask(const protocol::ToDaemon& request) const {
    return with_public_errors(
        [&] { return client::Connection::open(directory).for_any_release().ask<Reply>(request); });
  }
};

Client::Client()
    : daemon_(std::make_unique<Daemon>(with_public_errors(protocol::RunDirectory::find))) {}
Client::Client(const std::string& run_directory)
    : daemon_(std::make_unique<Daemon>(protocol::RunDirectory(run_directory))) {}
Client::Client(Client&& other) noexcept = default;
Client& Client::operator=(Client&& other) noexcept = default;
Client::~Client() = default;

Machine Client::machine() {
  return with_public_errors([&status = daemon_->status, this] {
    if (!status) status.emplace(daemon_->directory);
    Machine machine = public_machine(status->read());
    machine.stale = status->stale();
    return machine;
  });
}

Events Client::follow(std::optional<Apid> only) {
  return with_public_errors([&] {
    auto connection = client::Connection::open(daemon_->directory).for_any_release();
    connection.ask(only ? protocol::Follow{psched::Apid{*only}} : protocol::Follow{});
    return Events(std::make_unique<Events::Stream>(Events::Stream{std::move(connection)}));
  });
}

void Client::signal(Apid apid, int number) {
  daemon_->ask(protocol::Signal{psched::Apid{apid}, number});
}

void Client::suspend(Apid apid) { daemon_->ask(protocol::Suspend{psched::Apid{apid}, true}); }

void Client::resume(Apid apid) { daemon_->ask(protocol::Suspend{psched::Apid{apid}, false}); }

ResId Client::reserve(const Request& request) {
  const gang::Part part{.pes = std::max(request.pes, 1U),
                        .depth = std::max(request.depth, 1U),
                        .pes_per_node = request.pes_per_node,
                        .memory_per_pe = request.memory_bytes_per_pe};
  const protocol::Reserve message{.user = request.user, .job = request.job, .request = {{part}}};
  return number(daemon_->ask<protocol::Reserved>(message).id);
}

void Client::confirm(ResId id, int session) {
  daemon_->ask(protocol::Confirm{psched::ResId{id}, session});
}

ResId Client::reserve(const std::string& user, const std::vector<unsigned>& nodes, WallTime start,
                      WallTime end) {
  for (const unsigned nid : nodes) {
    if (nid > kMaxId) throw Error(Error::Cause::refused, fmt::format("there is no node {}", nid));
  }
  const protocol::Book message{user, NodeSet::of(nodes), std::chrono::floor<Duration>(start),
                               std::chrono::floor<Duration>(end)};
  return number(daemon_->ask<protocol::Reserved>(message).id);
}

void Client::release(ResId id) {
  daemon_->ask<protocol::Released>(protocol::Release{psched::ResId{id}});
}

}  // namespace psched::api
