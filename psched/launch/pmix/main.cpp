// psched_pmix: the PMIx server of one application. The shepherd starts it when the first Open MPI
// rank calls, and kills it at the end.
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "config/version.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_loopback.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/common/warn.h"
#include "psched/launch/mpi/mpi_event.h"
#include "psched/launch/mpi/pmix_channel.h"
#include "psched/launch/pmix/info_list.h"
#include "psched/launch/pmix/listener_override.h"
#include "psched/launch/pmix/name_service.h"
#include "psched/launch/pmix/worlds.h"

namespace psched::launch::pmix {
namespace {

pmix_status_t tell_shepherd(MpiEvent::Kind kind, void* object, int code = 0) {
  const MpiEvent event{kind, Worlds::rank_of(object), code};
  send(kChannel, &event, sizeof event, MSG_NOSIGNAL);
  return PMIX_OPERATION_SUCCEEDED;
}

pmix_server_module_t callbacks() {
  pmix_server_module_t module{};
  module.client_connected = [](const pmix_proc_t*, void* object, pmix_op_cbfunc_t, void*) {
    return tell_shepherd(MpiEvent::initialized, object);
  };
  module.client_finalized = [](const pmix_proc_t*, void* object, pmix_op_cbfunc_t, void*) {
    return tell_shepherd(MpiEvent::finalized, object);
  };
  module.abort = [](const pmix_proc_t*, void* object, int code, const char*, pmix_proc_t*,
                    std::size_t, pmix_op_cbfunc_t done, void* context) {
    tell_shepherd(MpiEvent::aborted, object, code);
    done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
  };
  // Every rank is on this host, so there is nobody else to agree with.
  module.connect = module.disconnect = [](const pmix_proc_t*, std::size_t, const pmix_info_t*,
                                          std::size_t, pmix_op_cbfunc_t done, void* context) {
    done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
  };
  offer_name_service(module);
  return module;
}

// A world's order is sent before its ranks exist, so it is here by the time that one of them calls.
// Empty if there is no other.
std::string next_order() {
  const ssize_t size = recv(kChannel, nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
  if (size <= 0) return "";
  std::string order(size, '\0');
  recv(kChannel, order.data(), order.size(), 0);
  return order;
}

void add_ordered_worlds(Worlds& worlds) {
  for (std::string order = next_order(); !order.empty(); order = next_order()) worlds.add(order);
}

void start_library(pmix_server_module_t& module, const std::string& scratch) {
  // The server places nothing, so it need not spend tens of milliseconds on finding the machine.
  setenv("HWLOC_SYNTHETIC", "pu:1", 1);
  setenv("HWLOC_PLUGINS_PATH", "", 1);
  unsetenv("HWLOC_COMPONENTS");
  setenv("PMIX_MCA_gds", "hash", 1);
  setenv("PMIX_MCA_psec", "native", 1);
#ifdef PSCHED_RUNTIME_FOLDER
  // Our libpmix came with us, and must not load the plugins of an MPI's.
  setenv("PMIX_PREFIX", (kernel::program_directory() + PSCHED_RUNTIME_FOLDER).c_str(), 1);
  unsetenv("PMIX_INSTALL_PREFIX");
#endif

  InfoList settings;
  const pmix_rank_t rank = 0;
  settings.add(PMIX_SERVER_NSPACE, std::string(kServerName));
  settings.add(PMIX_SERVER_RANK, &rank, PMIX_PROC_RANK);
  settings.add(PMIX_SERVER_TMPDIR, scratch);
  settings.add(PMIX_SYSTEM_TMPDIR, scratch);
  check(PMIx_server_init(&module, settings.data(), settings.size()), "start libpmix");
  if (!listener_is_overridden())
    throw Error("this libpmix listens in a way that would let other users in");
}

// libpmix's threads are at work, and its orderly end can hang; so nothing is taken down.
template <class Step>
void or_die(Step step) {
  try {
    step();
  } catch (const std::exception& error) {
    warn(fmt::format("the PMIx server: {}", error.what()));
    std::_Exit(1);
  }
}

void make_scratch(const std::string& scratch) {
  if (mkdir(scratch.c_str(), S_IRWXU) != 0) throw_errno("cannot make {}", scratch);
}

[[noreturn]] void serve(const std::string& scratch) {
  pmix_server_module_t module = callbacks();
  Worlds worlds(scratch);
  override_listener(kListener, [&] { or_die([&] { add_ordered_worlds(worlds); }); });
  or_die([&] {
    make_scratch(scratch);
    start_library(module, scratch);
  });
  start_accepting();

  pollfd hang_up{.fd = kChannel};
  while (poll(&hang_up, 1, -1) <= 0) continue;
  std::_Exit(0);
}

[[noreturn]] void serve_one(int client, const std::string& order, const std::string& scratch) {
  pmix_server_module_t module = callbacks();
  Worlds worlds(scratch);
  or_die([&] {
    override_listener_for(client, [&] { or_die([&] { worlds.add(order); }); });
    make_scratch(scratch);
    start_library(module, scratch);
  });
  start_accepting();

  pollfd hang_up{.fd = client, .events = POLLRDHUP};
  while (poll(&hang_up, 1, -1) <= 0) continue;
  std::error_code left_to_the_janitor;
  std::filesystem::remove_all(scratch, left_to_the_janitor);
  std::_Exit(0);
}

// libpmix would merge the fences of two clients that are the same rank, and one would wait for
// ever. So each gets a server of its own.
[[noreturn]] void serve_each(const std::string& scratch) {
  or_die([&] { make_scratch(scratch); });
  const std::string order = next_order();
  const pid_t parent = getpid();
  static_cast<void>(std::signal(SIGCHLD, SIG_IGN));
  for (std::uint64_t served = 0;; ++served) {
    pollfd called{.fd = kListener, .events = POLLIN};
    poll(&called, 1, -1);
    const kernel::Descriptor client(accept4(kListener, nullptr, nullptr, SOCK_CLOEXEC));
    if (!client || kernel::loopback_peer(client.get()) != geteuid() || fork() != 0) continue;
    kernel::die_with_parent(parent);
    serve_one(client.get(), order, fmt::format("{}/{}", scratch, served));
  }
}

}  // namespace
}  // namespace psched::launch::pmix

int main(int argc, char** argv) {
  const char* scratch = std::getenv(psched::launch::pmix::kScratchVariable);
  if (argc == 1 && scratch != nullptr) psched::launch::pmix::serve(scratch);

  const std::string_view asked = argc == 2 ? argv[1] : "";
  if (asked == psched::launch::pmix::kLoneArgument && scratch != nullptr)
    psched::launch::pmix::serve_each(scratch);
  const bool is_known = asked == "--help" || asked == "--version";
  psched::kernel::write_all(is_known ? STDOUT_FILENO : STDERR_FILENO,
                            asked == "--version"
                                ? "psched_pmix " + std::string(psched::version()) + "\n"
                                : "Serve PMIx to one application's Open MPI ranks\n"
                                  "Usage: psched_pmix (only aprun starts it)\n");
  return is_known ? 0 : 2;
}
