// psched_gpus: the daemon's hands on the GPUs' drivers. protocol/gpu_survey.h has its arguments.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/process.h"
#include "psched/gpus/kfd.h"
#include "psched/gpus/nvml.h"
#include "psched/gpus/transfer.h"
#include "psched/protocol/json_codec.h"

namespace psched::gpus {
namespace {

// A library may print to our standard output, so the daemon's pipe gets another descriptor.
class Reporter {
 public:
  Reporter() : pipe_(dup(STDOUT_FILENO)) { dup2(STDERR_FILENO, STDOUT_FILENO); }

  bool report(const auto& message) const {
    return kernel::write_all(pipe_.get(), protocol::to_json_text(message) + '\n');
  }

 private:
  kernel::Descriptor pipe_;
};

// These are there for as long as the machine is up, and some appear among those that compute.
bool is_a_server(const protocol::GpuProcess& process) {
  constexpr std::array<std::string_view, 10> kNames{
      "X",        "Xorg",         "Xwayland",        "Xvnc",        "gnome-shell",
      "kwin_x11", "kwin_wayland", "gnome-remote-de", "plasmashell", "nvidia-cuda-mps"};
  return std::ranges::count(kNames, process.name) > 0;
}

void name_processes(protocol::GpuReading& reading) {
  if (!reading.processes) return;
  for (protocol::GpuProcess& process : *reading.processes) {
    const auto stat = kernel::stat_process(process.pid);
    if (!stat) continue;
    process.name = printable(stat->name);
    process.uid = kernel::real_user(process.pid);
  }
  std::erase_if(*reading.processes, is_a_server);
}

template <class T>
std::vector<T> both(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Until the daemon has gone. On a machine that has no driver it ends at once.
void watch(const Reporter& reporter) {
  constexpr unsigned kSurveysPerSearch = 30;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Nvml nvidia;
  Kfd amd;
  std::optional<std::vector<protocol::GpuDevice>> known;
  std::string problem;
  for (unsigned round = 0;; ++round) {
    protocol::GpuSurvey survey{.problem = nvidia.start()};
    if (std::exchange(problem, survey.problem) != survey.problem ||
        round % kSurveysPerSearch == 0) {
      auto devices = both(nvidia.find_devices(), amd.find_devices());
      if (known != devices) survey.devices = known = std::move(devices);
    }
    survey.readings = both(nvidia.read(), amd.read());
    std::ranges::for_each(survey.readings, name_processes);
    if (!reporter.report(survey) || (!nvidia.is_installed() && survey.readings.empty())) return;
    std::this_thread::sleep_for(protocol::kSurveyPeriod);
  }
}

// One that an earlier daemon started for this application may still be at work.
void await_others(const std::string& apid) {
  flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = parse_integer(apid), .l_len = 1};
  fcntl(protocol::kTransferLock, F_OFD_SETLKW, &range);
}

int run(const std::vector<std::string>& words) {
  const std::string verb = words.empty() ? "" : words.front();
  if (verb != "watch" && (words.size() < 2 || (verb != "park" && verb != "unpark")))
    throw Error("the daemon starts this program; psview shows the GPUs");
  const Reporter reporter;
  if (verb == "watch") {
    watch(reporter);
    return 0;
  }
  std::vector<pid_t> pids;
  for (const std::string& word : std::span(words).subspan(2))
    pids.push_back(static_cast<pid_t>(parse_integer(word, 1, INT32_MAX)));
  await_others(words[1]);
  return reporter.report(verb == "park" ? park(pids) : unpark(pids)) ? 0 : 1;
}

}  // namespace
}  // namespace psched::gpus

int main(int argc, char** argv) try {
  return psched::gpus::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  psched::kernel::write_all(STDERR_FILENO, "psched_gpus: " + std::string(error.what()) + '\n');
  return 1;
}
