#include "psched/slurm_commands/input_copier.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "config/spelling.h"
#include "psched/launch/common/poller.h"
#include "psched/slurm_commands/command.h"

namespace psched::slurm_commands {
namespace {

constexpr Bytes kMostBehind = 64 * kMiB;
// More than a pipe takes with nobody reading.
constexpr Bytes kProofOfReading = 2 * kMiB;

class Copying {
 public:
  Copying(kernel::Descriptor source, std::vector<kernel::Pipe> pipes) : source_(std::move(source)) {
    for (kernel::Pipe& pipe : pipes) readers_.push_back({std::move(pipe.write)});
  }

  void run() {
    while (!readers_.empty()) {
      launch::Poller poller;
      for (Reader& reader : readers_) {
        if (reader.sent < end())
          poller.watch(
              reader.pipe.get(), [&] { send(reader); }, POLLOUT);
      }
      const bool is_wanted = std::ranges::count(readers_, end(), &Reader::sent) > 0;
      if (is_wanted && backlog_.size() < kMostBehind)
        poller.watch(source_.get(), [this] { fetch(); });
      poller.wait();
      drop_finished();
    }
  }

 private:
  struct Reader {
    kernel::Descriptor pipe;
    Bytes sent = 0;
  };

  Bytes end() const { return start_ + backlog_.size(); }

  void fetch() {
    std::array<char, 65536> block{};
    const ssize_t got = read(source_.get(), block.data(), block.size());
    if (got > 0) backlog_.append(block.data(), got);
    if (got == 0 || (got < 0 && errno != EAGAIN)) source_.close();
  }

  void send(Reader& reader) const {
    const std::string_view rest = std::string_view(backlog_).substr(reader.sent - start_);
    const ssize_t written = write(reader.pipe.get(), rest.data(), rest.size());
    if (written > 0) reader.sent += written;
    if (written < 0 && errno != EAGAIN) reader.pipe.close();
  }

  // In most MPI programs only one rank reads, and the others must not hold it up for ever.
  void drop_finished() {
    const auto is_deaf = [&](const Reader& reader) {
      return reader.pipe && backlog_.size() >= kMostBehind && reader.sent < kProofOfReading;
    };
    if (std::erase_if(readers_, is_deaf) > 0) {
      inform(
          fmt::format("warning: tasks that read none of the first {} of the input get no more; "
                      "--input=0 gives it to task 0 alone",
                      describe_size(kMostBehind)));
    }
    std::erase_if(readers_, [&](const Reader& reader) {
      return !reader.pipe || (!source_ && reader.sent == end());
    });
    if (readers_.empty()) return;
    const Bytes done = std::ranges::min_element(readers_, {}, &Reader::sent)->sent - start_;
    // In few and large pieces, since each moves the rest.
    if (done < backlog_.size() / 2) return;
    backlog_.erase(0, done);
    start_ += done;
  }

  kernel::Descriptor source_;
  std::vector<Reader> readers_;
  std::string backlog_;
  Bytes start_ = 0;  // Where in the input the backlog begins.
};

}  // namespace

bool input_can_be_copied() {
  struct stat input {};
  return fstat(STDIN_FILENO, &input) == 0 && !S_ISCHR(input.st_mode);
}

InputCopier::InputCopier(unsigned tasks)
    : source_(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
  for (unsigned task = 0; task < tasks; ++task)
    fcntl(pipes_.emplace_back(kernel::Pipe::open()).write.get(), F_SETFL, O_NONBLOCK);
}

std::vector<int> InputCopier::read_ends() const {
  std::vector<int> ends;
  ends.reserve(pipes_.size());
  for (const kernel::Pipe& pipe : pipes_) ends.push_back(pipe.read.get());
  return ends;
}

std::vector<int> InputCopier::own_descriptors() const {
  std::vector<int> own{source_.get()};
  for (const kernel::Pipe& pipe : pipes_) own.push_back(pipe.write.get());
  return own;
}

void InputCopier::start() {
  std::thread(&Copying::run, Copying(std::move(source_), std::move(pipes_))).detach();
}

}  // namespace psched::slurm_commands
