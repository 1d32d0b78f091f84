// apbasil: one BASIL request from stdin, carried out by the daemon, and its response to stdout.
#include <cstdio>

#include "pbsif/basil.h"
#include "psched/allocation_commands/daemon_timeout.h"
#include "psched/allocations/sessions.h"
#include "psched/cli/program.h"
#include "psched/client/connection.h"
#include "psched/protocol/status_file.h"

namespace psched::allocation_commands {
namespace {

using pbsif::BasilFailure;
using pbsif::ErrorClass;
using pbsif::ErrorSource;

BasilFailure unreachable(std::string_view why) {
  return {ErrorClass::TRANSIENT, ErrorSource::SYSTEM, why};
}

class DaemonBackend : public pbsif::BasilBackend {
 public:
  const gang::Snapshot& snapshot() override {
    if (status_) return status_->read();
    try {
      // Unlike the file, the socket says why there is no daemon.
      connection();
      return status_.emplace(protocol::RunDirectory::find().status()).read();
    } catch (const std::exception& error) {
      throw unreachable(error.what());
    }
  }

  NodeSet reserve(gang::Reservation& reservation) override {
    const auto reserved = ask<protocol::Reserved>(protocol::Reserve{
        reservation.user, reservation.account, reservation.job, reservation.request});
    reservation.id = reserved.id;
    return reserved.nodes;
  }

  void confirm(ResId id, int session, const std::string& job) override {
    ask<protocol::Done>(protocol::Confirm{id, session, job}, id);
    // A response has no place for a warning, and the cookie need not be a session's id at all.
    const auto members = allocations::members_of(session);
    if (!members.empty() && kernel::mark_of(members.front().id.pid).number == 0) {
      allocations::mark_session(members,
                                allocations::mark_for(allocations::session_of(members.front())));
    }
  }

  unsigned release(ResId id) override {
    return ask<protocol::Released>(protocol::Release{id}, id).claims;
  }

  void switch_out(ResId id, bool out) override {
    ask<protocol::Done>(protocol::Switch{id, out}, id);
  }

 private:
  client::Connection& connection() {
    if (!connection_) connection_ = client::Connection::open(protocol::RunDirectory::find());
    return *connection_;
  }

  template <class Reply>
  Reply ask(const protocol::ToDaemon& request, std::optional<ResId> about = std::nullopt) {
    try {
      return connection().ask<Reply>(request, kDaemonTimeout);
    } catch (const client::Refusal& refusal) {
      if (about && refusal.cause() == protocol::Cause::unknown)
        throw BasilFailure::no_entry(*about);
      const bool busy = refusal.cause() == protocol::Cause::busy;
      throw BasilFailure(busy ? ErrorClass::TRANSIENT : ErrorClass::PERMANENT, ErrorSource::BACKEND,
                         refusal.what());
    } catch (const std::exception& error) {
      throw unreachable(error.what());
    }
  }

  std::optional<client::Connection> connection_;
  std::optional<protocol::StatusReader<gang::Snapshot>> status_;
};

int serve_request() {
  // One byte too many is enough to refuse it, however much more there is.
  std::string request(pbsif::kMaxBasilBytes + 1, '\0');
  request.resize(std::fread(request.data(), 1, request.size(), stdin));
  DaemonBackend backend;
  const pbsif::BasilResponse response = pbsif::answer_basil(request, backend);
  cli::print(response.xml);
  return response.success ? 0 : 1;
}

}  // namespace
}  // namespace psched::allocation_commands

int main(int argc, char** argv) {
  psched::cli::Program program(
      "apbasil", "Answer one BASIL request (1.0, 1.1 or 1.2) from stdin, for a batch system");
  program.footer(
      "Example:\n"
      R"(  echo '<BasilRequest protocol="1.2" method="QUERY" type="INVENTORY"/>' | apbasil)");
  return program.run(argc, argv, psched::allocation_commands::serve_request);
}
