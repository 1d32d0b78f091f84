#include "psched/client/user_service.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "config/error.h"
#include "config/hash.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/process.h"
#include "psched/client/connection.h"

namespace psched::client {
namespace {

namespace fs = std::filesystem;

std::string unit_name(const protocol::RunDirectory& directory) {
  return fmt::format("psched-{:08x}.service",
                     stable_hash(kernel::host_name() + directory.path()) >> 32U);
}

// In double quotes, as a unit file reads them.
std::string unit_word(std::string_view text) {
  std::string word = "\"";
  for (const char letter : text) {
    const bool is_plain = letter != '"' && letter != '\\' && letter != '\n';
    word += is_plain ? std::string(letter == '%' ? 2 : 1, letter)
                     : fmt::format("\\x{:02x}", static_cast<int>(letter));
  }
  return word + '"';
}

// It starts a daemon like the one that runs now. Hosts may share a home, and its units with it.
// Stopping it leaves the tasks alone, as stopping any daemon does, and systemd could not start it
// again in a cgroup that had become their parent; so it keeps to the signals back end.
std::string unit_text(pid_t daemon) {
  constexpr std::array kVariables{
      "PSCHED_DIR=", "PSCHED_STATE_DIR=", "XDG_STATE_HOME=", "HOME=", "CUDA_VISIBLE_DEVICES="};
  std::vector<std::string> kept;
  const std::string variables = kernel::read_file(fmt::format("/proc/{}/environ", daemon));
  for (const std::string_view entry : split(variables, '\0')) {
    if (std::ranges::any_of(kVariables, [&](const char* name) { return entry.starts_with(name); }))
      kept.push_back(unit_word(entry));
  }
  return fmt::format(R"([Unit]
Description=Personal psched daemon, for detached jobs
ConditionHost={}

[Service]
Type=notify
ExecStart={} --personal --set /Kernel/Backend=signals
Environment={}
CPUAffinity={}
KillMode=process
Restart=on-failure
TasksMax=infinity
OOMPolicy=continue

[Install]
WantedBy=default.target
)",
                     kernel::host_name(), unit_word(kernel::program_directory() + "/psched"),
                     fmt::join(kept, " "), format_ids(kernel::affinity(daemon)));
}

void write_text(const std::string& path, std::string_view text) {
  const auto file = kernel::Descriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  if (!kernel::write_all(file.get(), text)) throw_errno("cannot write {}", path);
}

// Under su or cron nothing says where the user's manager is, and lingering may just have started
// it.
void systemctl(std::string_view words) {
  kernel::shell_output(
      fmt::format("export XDG_RUNTIME_DIR=/run/user/{}; for _ in 1 2 3 4 5; do "
                  "[ -S $XDG_RUNTIME_DIR/systemd/private ] || sleep 1; done; systemctl --user {}",
                  geteuid(), words));
}

// Returns whether it had to turn lingering on. It does that, and enables the unit, only the first
// time, so a user who undoes either is not overruled.
bool install_unit(const std::string& unit, pid_t daemon) {
  const char* home = std::getenv("HOME");
  if (home == nullptr) throw Error("HOME is not set");
  const fs::path file = fs::path(home) / ".config/systemd/user" / unit;
  const bool is_new = !fs::exists(file);
  const bool lingers = kernel::shell_output(fmt::format("loginctl show-user {} -p Linger || true",
                                                        geteuid())) == "Linger=yes";
  if (!lingers && !is_new) throw Error("lingering has been turned off");
  if (!lingers)
    kernel::shell_output(fmt::format("loginctl --no-ask-password enable-linger {}", geteuid()));
  fs::create_directories(file.parent_path());
  write_text(file, unit_text(daemon));
  systemctl(is_new ? "enable " + unit : "daemon-reload");
  return !lingers;
}

// As any restart, this disturbs no application. The caller holds the lock, so no aprun starts a
// daemon in between.
void move_into_unit(Connection& daemon, const kernel::Process& process, const std::string& unit) {
  daemon.ask(protocol::Command{protocol::Order::shutdown, "it moves to its systemd unit"});
  process.ended(std::chrono::minutes(1));
  systemctl("start " + unit);
}

// For a daemon whose login is killed at its end, a missing unit costs the logout too.
std::string describe_loss(bool dies_at_logout, std::string_view cause) {
  return fmt::format("after {} your jobs wait until you run aprun or psview --jobs again ({}); {}",
                     dies_at_logout ? "a logout or a reboot" : "a reboot", cause,
                     dies_at_logout
                         ? "an administrator can mend that with loginctl enable-linger"
                         : "the line `@reboot aprun -q true` in your crontab mends that");
}

}  // namespace

void keep_daemon_going(const protocol::RunDirectory& directory) try {
  // A batch job's daemon ends with the job.
  if (!directory.may_have_personal_daemon() || std::getenv("PBS_JOBID") != nullptr ||
      std::getenv("SLURM_JOB_ID") != nullptr)
    return;
  // After an upgrade the unit has to name another folder.
  const std::string programs = kernel::program_directory();
  if (kernel::try_read_file(directory.service_mark()) == programs) return;
  Connection::open_or_start(directory);
  const auto lock = kernel::Descriptor::open(directory.start_lock(), O_RDWR | O_CREAT);
  TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX));
  Connection daemon = Connection::open(directory);
  const std::optional<kernel::Process> process = daemon.peer();
  const std::string unit = unit_name(directory);
  if (!process || kernel::try_read_file(fmt::format("/proc/{}/cgroup", process->pid()))
                          .value_or("")
                          .find(unit) != std::string::npos)
    return;

  std::string notice;
  bool dies_at_logout = false;
  try {
    if (!fs::exists("/run/systemd/system")) throw Error("this machine does not run systemd");
    dies_at_logout = kernel::shell_output("loginctl show-session -p KillUserProcesses") ==
                     "KillUserProcesses=yes";
    if (install_unit(unit, process->pid())) {
      notice = fmt::format(
          "so that your jobs go on after a logout and a reboot, lingering is now on, and the unit "
          "{} is enabled; loginctl disable-linger undoes that",
          unit);
    }
    if (dies_at_logout) move_into_unit(daemon, *process, unit);
  } catch (const std::exception& error) {
    notice = describe_loss(dies_at_logout, error.what());
  }
  if (!notice.empty()) write_text(directory.service_notice(), notice);
  // Otherwise the next daemon that a login starts has to be moved too.
  if (!dies_at_logout) write_text(directory.service_mark(), programs);
} catch (const std::exception&) {
  // The job is worth more than its unit. Submitting it reports a daemon that will not start.
}

// The mark lies beside the jobs, where it outlasts a reboot.
std::optional<std::string> take_notice(const protocol::RunDirectory& directory) {
  auto notice = kernel::try_read_file(directory.service_notice());
  std::error_code none;
  const std::string queue = fs::read_symlink(directory.queue_link(), none);
  if (!notice || none || unlink(directory.service_notice().c_str()) != 0) return std::nullopt;
  const kernel::Descriptor told(
      open((queue + ".told").c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  return told ? notice : std::nullopt;
}

}  // namespace psched::client
