#include "psched/commands/apwait/collector.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <set>

#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"
#include "psched/commands/apwait/job_watch.h"
#include "psched/commands/common/job_tables.h"

namespace psched::commands {
namespace {

using std::chrono::milliseconds;

class Collector {
 public:
  Collector(Apid job, std::string folder) : id_(job), folder_(std::move(folder)), watch_(job) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) {
      if (!kernel::is_ignored(signal)) sigaddset(&signals_, signal);
    }
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;

  int run(const cli::Program& program) {
    std::optional<protocol::JobStatus> job;
    try {
      job = print_until_end();
    } catch (const std::exception&) {
      if (!is_signalled({})) {
        clear_up();
        throw;
      }
    }
    if (!job) {
      clear_up();
      kernel::die_of(signal_);
    }
    watch_.hide();
    if (watch_.is_shown() || job->state != protocol::TaskState::completed)
      program.warn(last_line(*job, [this](protocol::TaskIndex index) { return label(index); }));
    std::filesystem::remove_all(folder_);
    return job->status;
  }

 private:
  // None after a signal.
  std::optional<protocol::JobStatus> print_until_end() {
    constexpr unsigned kLargestWindow = 1000;
    unsigned window = 1;
    for (Duration pause{}; !is_signalled(pause);) {
      std::optional job = watch_.look(fmt::format("{}-{}", next_, next_ + window - 1));
      const protocol::TaskIndex first = next_;
      for (const protocol::TaskStatus& task :
           job ? job->tasks : std::vector<protocol::TaskStatus>()) {
        if (!has_ended(task.state)) break;
        print(next_++);
      }
      if (job && next_ > count_tasks(*job) && has_ended(job->state)) return job;
      const bool has_caught_up = next_ < first + window;
      const unsigned ended = job ? count_ended(*job) : 0;
      window =
          has_caught_up ? 1 : std::clamp(ended - std::min(ended, next_ - 1), 1U, kLargestWindow);
      pause = has_caught_up
                  ? std::min<Duration>(longest_pause_ += milliseconds(1), milliseconds(50))
                  : Duration();
    }
    return std::nullopt;
  }

  bool is_signalled(Duration within) {
    const timespec timeout{0, within.count() * 1000};
    if (signal_ <= 0) signal_ = sigtimedwait(&signals_, nullptr, &timeout);
    return signal_ > 0;
  }

  void print(protocol::TaskIndex index) {
    for (const auto& [ending, stream] : {std::pair{"out", STDOUT_FILENO}, {"err", STDERR_FILENO}}) {
      const std::string path = fmt::format("{}/{}.{}", folder_, index, ending);
      const kernel::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
      if (!file && errno == ENOENT) continue;
      std::array<char, 65536> block;
      for (ssize_t got = 0; (got = read(file.get(), block.data(), block.size())) != 0;) {
        if (got < 0) throw_errno("cannot read {}", path);
        watch_.hide();
        if (!kernel::write_all(stream, {block.data(), static_cast<std::size_t>(got)}))
          throw_errno("cannot write the output");
      }
      unlink(path.c_str());
    }
  }

  // What the tasks have written by then is still printed, if it can be.
  void clear_up() {
    watch_.hide();
    try {
      auto daemon = client::Connection::open(protocol::RunDirectory::find());
      daemon.send(protocol::SteerJob{{id_}, protocol::JobOrder::cancel});
      daemon.receive();
      daemon.ask<protocol::JobEnded>(protocol::AwaitJob{{id_}});
      std::set<protocol::TaskIndex> rest;
      for (const std::string& name : kernel::list_directory(folder_))
        rest.insert(kernel::leading_number<protocol::TaskIndex>(name));
      for (const protocol::TaskIndex index : rest) print(index);
    } catch (const std::exception& error) {
      if (dynamic_cast<const client::DaemonDown*>(&error) != nullptr)
        kernel::write_all(STDERR_FILENO,
                          fmt::format("aprun: job {0} may go on; apkill {0} ends it\n", id_));
    }
    std::filesystem::remove_all(folder_);
  }

  std::string label(protocol::TaskIndex index) const {
    const std::string lines = kernel::read_file(folder_ + "/lines", protocol::kMostAppendedBytes);
    return fmt::format(" ({})", excerpt(split(lines, '\0').at(index - 1)));
  }

  const Apid id_;
  const std::string folder_;
  JobWatch watch_;
  sigset_t signals_{};
  int signal_ = 0;
  protocol::TaskIndex next_ = 1;  // To be printed.
  Duration longest_pause_{};
};

}  // namespace

int collect(const cli::Program& program, Apid job, const std::string& folder) {
  // It is removed, so it must be one of aprun's.
  if (!std::filesystem::path(folder).filename().string().starts_with("aprun-each."))
    throw UsageError("--collect is for aprun --each alone");
  return Collector(job, folder).run(program);
}

}  // namespace psched::commands
