#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "config/parameters.h"
#include "config/spelling.h"
#include "kernel_iface/realtime.h"
#include "kernel_iface/topology.h"
#include "psched/cli/program.h"
#include "psched/daemon/daemon.h"
#include "psched/daemon/recovery/guardian.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

struct Options {
  std::optional<std::string> configuration;
  std::vector<std::string> assignments;
  std::optional<std::string> machine;
  bool check = false;
  bool system = false;
  bool personal = false;
};

Settings read_settings(const Options& options, const protocol::RunDirectory& directory) {
  Settings settings;
  const std::string usual = directory.configuration();
  if (options.configuration || access(usual.c_str(), F_OK) == 0) {
    const std::string file = options.configuration.value_or(usual);
    check_not_open_to_all(file);
    apply_configuration(settings, kernel::read_file(file), file);
  }
  for (const std::string& assignment : options.assignments) {
    try {
      assign_parameter(settings, assignment);
    } catch (const Error& error) {
      throw UsageError("--set: {}", error.what());
    }
  }
  return settings;
}

// Everything that can be wrong with the configuration is found here, before anything is changed.
Hardware checked_hardware(const Options& options, const Settings& settings) {
  Hardware hardware = options.machine ? kernel::load_hardware(*options.machine, settings.cpus)
                                      : kernel::discover_hardware(settings.cpus);
  const gang::Scheduler trial(hardware, settings);
  check_references(settings);
  return hardware;
}

void report_check(const Setup& setup) {
  const Settings& settings = setup.configured;
  const auto backend = kernel::Backend::choose(settings.backend, settings.cgroup_root,
                                               fmt::format("psched.check{}", getpid()));
  const std::vector<std::string> caveats = backend.caveats();
  backend.trees().remove();
  cli::print(fmt::format("The configuration is good: {}, with the {} back end.\n",
                         counted(setup.hardware.cpus.size(), "CPU"), backend.name()));
  for (const std::string& caveat : caveats) cli::print(caveat + '\n');
  EventLoop loop;
  cli::print(ImageStore(loop, setup, backend.has_cgroups()).try_criu() + '\n');
  for (const std::string& warning : warnings_about(check_references(settings)))
    log::warning("{}", warning);
}

// Before there are threads, so that they all inherit the mask.
kernel::Descriptor take_signals() {
  std::ignore = signal(SIGPIPE, SIG_IGN);
  // A limit on file size is then a full disk like any other.
  std::ignore = signal(SIGXFSZ, SIG_IGN);
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&wanted, number);
  sigprocmask(SIG_BLOCK, &wanted, nullptr);
  return kernel::Descriptor(signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK));
}

// Whoever starts a personal daemon reads its standard output to the end.
void report_ready() {
  kernel::write_all(STDOUT_FILENO, "ready\n");
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

int serve(const Options& options) {
  const auto directory =
      options.system ? protocol::RunDirectory::system() : protocol::RunDirectory::find();
  directory.check_trusted();
  const Settings settings = read_settings(options, directory);
  log::set_level(settings.log_level);
  const Setup setup{directory, geteuid(), options.personal, settings,
                    checked_hardware(options, settings)};
  if (options.check) {
    report_check(setup);
    return 0;
  }

  umask(022);
  DirectoryLock lock(directory, options.personal);
  const kernel::Descriptor signals = take_signals();
  raise_descriptor_limit();
  kernel::stay_resident();

  // A daemon whose files are deleted hands over to a new one, just as at a restart.
  for (bool first = true;; first = false) {
    Watchdog watchdog(directory, settings);
    const auto backend =
        kernel::Backend::choose(settings.backend, settings.cgroup_root, directory.cgroup_name());
    AppJournal(directory).add(backend.trees());
    kernel::run_eagerly();
    Daemon daemon(setup, backend, lock, watchdog, signals.get());
    if (first) notify_systemd("READY=1");
    if (first && options.personal) report_ready();
    if (daemon.run() == Daemon::Exit::stop) return 0;
  }
}

int run_guardian(const std::vector<std::string>& arguments) try {
  guard(protocol::RunDirectory(arguments.at(1)),
        std::chrono::seconds(parse_integer(arguments.at(2))));
  return 0;
} catch (const std::exception& error) {
  log::error("the guardian has failed: {}", error.what());
  return 1;
}

int run_program(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (argc > 0 && arguments[0] == kGuardianName) return run_guardian(arguments);

  cli::Program program("psched", "Run the gang scheduler's daemon, in the foreground");
  Options options;
  program.option(
      "--config", "FILE", options.configuration,
      "Read this, not /etc/psched.conf (the system daemon's) or psched.conf in the run directory");
  program.option("--set", "PATH=VALUE", options.assignments, "Set a parameter, over the file")
      .repeated();
  program.option("--machine", "FILE", options.machine,
                 "Schedule the machine that this hwloc XML describes; processes are not bound");
  program.flag("--check", options.check,
               "Try the configuration and the back end, and start nothing");
  program.flag("--system", options.system, "Be the system's daemon, in /run/psched");
  program.flag("--personal", options.personal, "Leave when idle; this is how aprun starts one");
  program.footer(
      "Without --system it runs where the commands look: in $PSCHED_DIR, else in /run/psched\n"
      "if that exists, else in a directory of your own.");
  return program.run(argc, argv, [&] { return serve(options); });
}

}  // namespace
}  // namespace psched::daemon

int main(int argc, char** argv) { return psched::daemon::run_program(argc, argv); }
