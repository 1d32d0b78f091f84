#include "psched/daemon/gpus/gpu_helpers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "kernel_iface/process.h"
#include "psched/daemon/runtime/log.h"
#include "psched/daemon/runtime/spawn.h"
#include "psched/protocol/json_codec.h"

namespace psched::daemon {
namespace {

constexpr int kFirstAnswerMs = 1000;
// Without persistence mode, a driver takes seconds for each GPU that it wakes.
constexpr Duration kLongestStart = std::chrono::minutes(2);
constexpr Duration kLongestSilence = 5 * protocol::kSurveyPeriod;

}  // namespace

GpuHelpers::Helper::Helper(EventLoop& loop, std::vector<std::string> arguments,
                           const kernel::Descriptor& lock) {
  const auto null = kernel::Descriptor::open("/dev/null", O_RDWR);
  kernel::Pipe output = kernel::Pipe::open();
  arguments.insert(arguments.begin(), protocol::kGpuProgram);
  static_assert(protocol::kTransferLock == 3);
  pid = spawn({.program = kernel::program_directory() + '/' + protocol::kGpuProgram,
               .arguments = std::move(arguments),
               .descriptors = {null.get(), output.write.get(), null.get(),
                               lock ? lock.get() : null.get()}});
  pipe = std::move(output.read);
  fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
  watch.emplace(loop, pipe.get());
}

bool GpuHelpers::Helper::receive() {
  std::array<char, 4096> block{};
  ssize_t size = 0;
  while ((size = read(pipe.get(), block.data(), block.size())) > 0)
    unread.append(block.data(), size);
  return size < 0;
}

std::optional<std::string> GpuHelpers::Helper::next_line() {
  const std::size_t end = unread.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = unread.substr(0, end);
  unread.erase(0, end + 1);
  return line;
}

GpuHelpers::GpuHelpers(EventLoop& loop, const protocol::RunDirectory& directory)
    : loop_(loop), lock_path_(directory.transfer_lock()) {
  start_watcher();
}

// A transfer goes on, since to stop it might ruin its application.
GpuHelpers::~GpuHelpers() {
  if (watcher_) kill(watcher_->pid, SIGKILL);
}

void GpuHelpers::start_watcher() try {
  last_watcher_ =
      watcher_.emplace(loop_, std::vector<std::string>{"watch"}, kernel::Descriptor()).pid;
  silence_.after(kLongestStart, [this] { give_up_on_watcher(); });
} catch (const std::exception& error) {
  log::warning("the GPUs cannot be watched: {}", error.what());
  silence_.after(kLongestStart, [this] { restart_watcher(); });
}

void GpuHelpers::watch(TakeSurvey take) {
  take_ = std::move(take);
  if (watcher_) {
    pollfd first{watcher_->pipe.get(), POLLIN};
    poll(&first, 1, kFirstAnswerMs);
    read_surveys();
  }
  if (!has_answered_) take_(nullptr);
}

void GpuHelpers::read_surveys() {
  Helper& watcher = watcher_.value();
  const bool lives = watcher.receive();
  if (lives) watcher.watch.value().when_readable([this] { read_surveys(); });
  while (const std::optional<std::string> line = watcher.next_line()) {
    const auto survey = protocol::from_json_text<protocol::GpuSurvey>(*line);
    has_answered_ = true;
    has_found_driver_ = !survey.readings.empty() || !survey.problem.empty();
    silence_.after(kLongestSilence, [this] { give_up_on_watcher(); });
    take_(&survey);
  }
  if (!lives) give_up_on_watcher();
}

void GpuHelpers::give_up_on_watcher() {
  kill(last_watcher_, SIGKILL);
  reap(last_watcher_);
  watcher_.reset();
  silence_.cancel();
  if (!has_found_driver_) return;
  take_(nullptr);
  silence_.after(protocol::kSurveyPeriod, [this] { restart_watcher(); });
}

// One that is stuck in the driver outlives SIGKILL, and another would only join it.
void GpuHelpers::restart_watcher() {
  if (std::ranges::count(unreaped_, last_watcher_) > 0)
    return silence_.after(kLongestSilence, [this] { restart_watcher(); });
  start_watcher();
  if (watcher_) read_surveys();
}

void GpuHelpers::transfer(Apid apid, bool to_host, const std::vector<int>& pids,
                          Transferred then) try {
  std::vector<std::string> arguments{to_host ? "park" : "unpark", fmt::to_string(apid)};
  for (const int pid : pids) arguments.push_back(std::to_string(pid));
  const auto lock = kernel::Descriptor::open(lock_path_, O_RDWR | O_CREAT);
  read_result(transfers_.emplace(transfers_.end(), loop_, std::move(arguments), lock), then);
} catch (const std::exception& error) {
  const protocol::TransferResult result{protocol::TransferOutcome::undone, error.what()};
  loop_.post([then, result] { then(result); });
}

void GpuHelpers::read_result(std::list<Helper>::iterator helper, Transferred then) {
  helper->watch.value().when_readable([this, helper, then = std::move(then)] {
    if (helper->receive()) return read_result(helper, then);
    const std::optional<std::string> line = helper->next_line();
    reap(helper->pid);
    loop_.post([this, helper, then, line] {
      transfers_.erase(helper);
      then(line ? std::optional(protocol::from_json_text<protocol::TransferResult>(*line))
                : std::nullopt);
    });
  });
}

void GpuHelpers::reap(pid_t pid) {
  if (pid != 0) unreaped_.push_back(pid);
  std::erase_if(unreaped_, [](pid_t each) { return waitpid(each, nullptr, WNOHANG) != 0; });
  if (!unreaped_.empty()) reaping_.after(protocol::kSurveyPeriod / 4, [this] { reap(0); });
}

}  // namespace psched::daemon
