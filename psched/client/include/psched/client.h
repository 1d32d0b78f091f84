// libpsched: read a psched daemon's machine and applications, reserve, signal, and follow events.
// It needs C++17 and no other library's headers. An object is for one thread at a time.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace psched::api {

using Apid = std::uint64_t;
using ResId = std::uint64_t;
using WallTime = std::chrono::system_clock::time_point;

// Everything here that fails throws one of these. what() is a sentence for a person.
class Error : public std::runtime_error {
 public:
  enum class Cause : std::uint8_t {
    no_daemon,
    refused,  // Asking again cannot help.
    busy,     // Asking again may help.
    unknown,  // No such application or reservation.
    denied,   // Not for this user.
    other,
  };

  Error(Cause cause, const std::string& text) : std::runtime_error(text), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

struct Node {
  unsigned nid = 0;
  std::vector<unsigned> cpus;
  std::uint64_t memory_bytes = 0;
  std::uint64_t charged_bytes = 0;  // To applications, and to reservations that none has claimed.
  bool up = true;
  std::vector<std::string> labels;  // label0 to label3; empty where unset.
  std::string partition;
};

struct Pe {
  int pid = 0;  // Zero until it has started.
  unsigned nid = 0;
  std::vector<unsigned> cpus;
};

enum class State : std::uint8_t { posted, running, waiting, migrating, suspended };

struct Application {
  Apid apid = 0;
  std::string user;
  std::vector<std::string> programs;  // One for each part of its aprun line.
  std::string job;
  State state = State::posted;
  std::string reason;   // Why it is not running.
  std::vector<Pe> pes;  // Empty while it is posted.
  std::chrono::microseconds in_slices{};
  std::uint64_t resident_bytes = 0;
};

struct Reservation {
  ResId id = 0;
  std::string user;
  std::string job;
  std::vector<unsigned> nodes;
  // Both are set for an advance reservation, and neither for a batch job's.
  std::optional<WallTime> start;
  std::optional<WallTime> end;
};

struct Machine {
  std::string host;
  std::string backend;
  bool stale = false;  // The daemon is gone, and this is the last that it published.
  std::vector<Node> nodes;
  std::vector<Application> posted;
  std::vector<Application> launched;
  std::vector<std::vector<Apid>> parties;
  std::vector<Reservation> reservations;
};

// Places to keep for a batch job. The counts are aprun's; zero leaves one to psched.
struct Request {
  std::string user;
  std::string job;
  unsigned pes = 1;
  unsigned depth = 1;
  unsigned pes_per_node = 0;
  std::uint64_t memory_bytes_per_pe = 0;
};

enum class Change : std::uint8_t { posted, launched, suspended, resumed, migrated, resized, ended };

struct Event {
  Apid apid = 0;
  Change change = Change::posted;
  WallTime when;
  std::string text;
};

const char* to_string(State state);
const char* to_string(Change change);

// Every change since Client::follow() returned, in order. It ends with Error when the daemon goes.
class Events {
 public:
  Events(Events&& other) noexcept;
  Events& operator=(Events&& other) noexcept;
  ~Events();

  Event next();
  std::optional<Event> next(std::chrono::milliseconds patience);
  // For an event loop: poll it once next(0ms) has returned none.
  int fd() const;

 private:
  friend class Client;
  struct Stream;
  explicit Events(std::unique_ptr<Stream> stream);

  std::unique_ptr<Stream> stream_;
};

// It keeps no connection, so it outlives restarts of the daemon. It never starts one.
class Client {
 public:
  // The daemon that the commands would use.
  Client();
  explicit Client(const std::string& run_directory);
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  ~Client();

  // From shared memory, without waking the daemon.
  Machine machine();
  Events follow(std::optional<Apid> only = std::nullopt);

  // For an application's owner, and for administrators.
  void signal(Apid apid, int number);
  void suspend(Apid apid);
  void resume(Apid apid);

  // For administrators. After confirm(), every aprun in that Unix session claims from the places.
  ResId reserve(const Request& request);
  void confirm(ResId id, int session);
  // An advance reservation: between the two times only this user may use the nodes.
  ResId reserve(const std::string& user, const std::vector<unsigned>& nodes, WallTime start,
                WallTime end);
  // Of either kind. Applications that claim from it are killed.
  void release(ResId id);

 private:
  struct Daemon;
  std::unique_ptr<Daemon> daemon_;
};

}  // namespace psched::api
