#include "psched/launch/shepherd/line_merger.h"

#include <unistd.h>

#include <algorithm>

#include "psched/launch/common/poller.h"

namespace psched::launch {
namespace {

constexpr std::size_t kLongestLine = 64 * kMiB;

// The stream is shared with other programs, one of which may have made it non-blocking.
bool write_blocking(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(fd, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno == EAGAIN || errno == EINTR) {
      pollfd room{.fd = fd, .events = POLLOUT};
      poll(&room, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

LineMerger::LineMerger(unsigned pes) {
  for (unsigned pe = 0; pe < pes; ++pe) {
    for (const int target : {STDOUT_FILENO, STDERR_FILENO}) {
      streams_.push_back({kernel::Pipe::open(), target});
    }
  }
}

void LineMerger::close_read_ends() {
  for (Stream& stream : streams_) stream.pipe.read.close();
}

void LineMerger::redirect(unsigned pe) const {
  for (const std::size_t at : {2UL * pe, 2UL * pe + 1}) {
    dup2(streams_[at].pipe.write.get(), streams_[at].target);
  }
}

void LineMerger::start() {
  for (Stream& stream : streams_) stream.pipe.write.close();
  thread_ = std::thread([this] { merge(); });
}

int LineMerger::finish() {
  if (thread_.joinable()) thread_.join();
  return lost_;
}

void LineMerger::merge() {
  const auto is_open = [](const Stream& stream) { return static_cast<bool>(stream.pipe.read); };
  while (std::any_of(streams_.begin(), streams_.end(), is_open)) {
    Poller poller;
    for (Stream& stream : streams_) {
      poller.watch(stream.pipe.read.get(), [&] { read_from(stream); });
    }
    poller.wait();
  }
  // Output that ends without a newline comes last, where it can cut into no other PE's line.
  for (Stream& stream : streams_) pass_on(stream, stream.unfinished.size());
}

void LineMerger::read_from(Stream& stream) {
  std::array<char, 65536> block{};
  const ssize_t got = read(stream.pipe.read.get(), block.data(), block.size());
  if (got <= 0) return stream.pipe.read.close();
  const std::string_view fresh(block.data(), got);
  const std::size_t held = stream.unfinished.size();
  stream.unfinished += fresh;
  if (const std::size_t end = fresh.rfind('\n'); end != std::string_view::npos) {
    pass_on(stream, held + end + 1);
  } else if (held >= kLongestLine) {
    pass_on(stream, stream.unfinished.size());
  }
}

void LineMerger::pass_on(Stream& stream, std::size_t size) {
  if (size == 0) return;
  const std::string_view text(stream.unfinished.data(), size);
  if (!write_blocking(stream.target, text)) {
    if (errno != EPIPE) lost_ = errno;
    stream.pipe.read.close();
  }
  stream.unfinished.erase(0, size);
}

}  // namespace psched::launch
