// Sequences of requests, against a real daemon in this process. Each line is a request, after one
// character that picks the connection. Only the first connection is an administrator's, if we are
// root. Each has a process of its own, with an idle child that `"shepherd":1` stands for.
#include <grp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <future>

#include "fuzz.h"
#include "kernel_iface/topology.h"
#include "psched/client/connection.h"
#include "psched/daemon/daemon.h"
#include "psched/daemon/runtime/log.h"

namespace psched::fuzz {
namespace {

using std::chrono::milliseconds;

constexpr uid_t kFirstUser = 61'001;
constexpr std::size_t kLongestRefusal = 1000;

// A connection, and the process that the daemon sees at its end.
class Sender {
 public:
  Sender(const protocol::RunDirectory& directory, uid_t uid)
      : socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_un address{.sun_family = AF_UNIX};
    directory.socket().copy(&address.sun_path[0], sizeof address.sun_path - 1);
    kernel::Pipe report = kernel::Pipe::open();
    if ((pid_ = fork()) == 0) connect_and_idle(address, uid, report.write.get());
    report.write.close();
    // libFuzzer's timer interrupts system calls.
    require(TEMP_FAILURE_RETRY(read(report.read.get(), &shepherd_, sizeof shepherd_)) > 0,
            "the daemon listens");
  }
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender() {
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }

  void send(std::string line) {
    constexpr std::string_view kOwnChild = R"("shepherd":1)";
    if (const std::size_t at = line.find(kOwnChild); at != std::string::npos) {
      line.replace(at, kOwnChild.size(), fmt::format(R"("shepherd":{})", shepherd_));
    }
    line += '\n';
    ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    check_answers();
  }

 private:
  [[noreturn]] void connect_and_idle(const sockaddr_un& address, uid_t uid, int report) const {
    const bool became =
        uid == getuid() || (setgroups(0, nullptr) == 0 && setgid(uid) == 0 && setuid(uid) == 0);
    const auto* generic = reinterpret_cast<const sockaddr*>(&address);
    if (!became || connect(socket_.get(), generic, sizeof address) != 0) _exit(1);
    const pid_t child = fork();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    if (child > 0 && write(report, &child, sizeof child) < 0) _exit(1);
    closefrom(0);
    sleep(60);
    _exit(0);
  }

  // Some requests take no answer and some wait for one, so it reads what comes within a moment.
  void check_answers() {
    std::array<char, 65536> block;
    for (pollfd watched{socket_.get(), POLLIN}; poll(&watched, 1, 1) > 0;) {
      const ssize_t got = read(socket_.get(), block.data(), block.size());
      if (got <= 0) break;
      unread_.append(block.data(), got);
    }
    for (std::size_t end = 0; (end = unread_.find('\n')) != std::string::npos;) {
      const std::string line = unread_.substr(0, end);
      unread_.erase(0, end + 1);
      const auto message = without_error([&] { return protocol::decode_reply(line); });
      const auto* failure = std::get_if<protocol::Failure>(&message);
      require(failure == nullptr || failure->text.size() < kLongestRefusal, "a refusal is short");
    }
  }

  kernel::Descriptor socket_;
  pid_t pid_ = 0;
  pid_t shepherd_ = 0;
  std::string unread_;
};

// The daemon would start this program as its guardian.
class NoGuardian final : public daemon::Supervisor {
  Duration period() const override { return std::chrono::seconds(1); }
  void beat() override {}
  int guardian_link() const override { return never_.get(); }
  void replace_guardian() override {}

  kernel::Descriptor never_{eventfd(0, EFD_CLOEXEC)};
};

const daemon::Setup& setup() {
  static const daemon::Setup made = [] {
    std::ignore = signal(SIGPIPE, SIG_IGN);
    Settings settings{.slice_ms = 2, .cpu_oversubscription = 2, .log_level = LogLevel::error};
    return daemon::Setup{
        protocol::RunDirectory(fmt::format("/dev/shm/psched-fuzz.{}", getpid())), geteuid(), false,
        settings, kernel::load_hardware(PSCHED_SOURCE_DIR "/tests/fixtures/four-nodes.xml", {})};
  }();
  return made;
}

// A limits file would let the input name any file on this machine.
bool is_harmless(std::string_view line) {
  const std::string text = lowered(line);
  return text.find("limitsfile") == std::string::npos && text.find('\\') == std::string::npos &&
         text.find("shutdown") == std::string::npos;
}

void send_all(const protocol::RunDirectory& directory, std::string_view input) {
  std::array<std::optional<Sender>, 4> senders;
  for (const std::string_view line : split(input, '\n')) {
    if (line.empty() || !is_harmless(line)) continue;
    const auto index = static_cast<unsigned char>(line[0]) % senders.size();
    const uid_t uid = index > 0 && getuid() == 0 ? kFirstUser + index % 2 : getuid();
    if (!senders.at(index)) senders.at(index).emplace(directory, uid);
    senders.at(index)->send(std::string(line.substr(1)));
  }
}

// With their senders gone, every application has to leave.
void require_empty_lists(const protocol::RunDirectory& directory) {
  protocol::StatusReader<gang::Snapshot> status(directory.status());
  for (int tries = 0; !status.read().posted.empty() || !status.read().launched.empty(); ++tries) {
    require(tries < 5000, "no application is stranded");
    std::this_thread::sleep_for(milliseconds(1));
  }
}

void run_daemon(std::promise<void>& listening) {
  const kernel::Descriptor no_signals(eventfd(0, EFD_CLOEXEC));
  const auto backend = kernel::Backend::choose(BackendKind::signals, "", "");
  NoGuardian supervisor;
  daemon::DirectoryLock lock(setup().directory, false);
  daemon::Daemon daemon(setup(), backend, lock, supervisor, no_signals.get());
  listening.set_value();
  daemon.run();
}

}  // namespace

void exercise(std::string_view input) {
  const protocol::RunDirectory& directory = setup().directory;
  const unsigned errors = log::errors_logged();
  std::promise<void> listening;
  std::thread thread(run_daemon, std::ref(listening));
  listening.get_future().wait();

  without_error([&] {
    send_all(directory, input);
    require_empty_lists(directory);
    client::Connection::open(directory).ask(protocol::Command{protocol::Order::shutdown},
                                            std::chrono::seconds(5));
  });
  thread.join();
  require(log::errors_logged() == errors, "no handler fails without answering");
  for (const std::string& spare : daemon::SpareDirectory(directory).all()) {
    std::filesystem::remove_all(spare);
  }
  std::filesystem::remove_all(directory.path());
}

}  // namespace psched::fuzz

// Each connection forks, which takes time in proportion to the freed memory that ASan holds back.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "quarantine_size_mb=16"; }
