#include "psched/daemon/checkpoint/criu_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "config/error.h"
#include "kernel_iface/self_process.h"
#include "psched/daemon/runtime/spawn.h"
#include "psched/protocol/runner.h"

namespace psched::daemon {

CriuProcess::CriuProcess(EventLoop& loop, const protocol::CheckpointOrder& order,
                         const kernel::Descriptor& notes, OnNews on_news)
    : on_news_(std::move(on_news)) {
  const kernel::Descriptor text(memfd_create("order", MFD_CLOEXEC));
  if (!text || !kernel::write_all(text.get(), encode_checkpoint_order(order)))
    throw_errno("cannot start {}", protocol::kCheckpointProgram);
  lseek(text.get(), 0, SEEK_SET);
  const auto null = kernel::Descriptor::open("/dev/null", O_RDWR);
  auto pair = kernel::SocketPair::open(SOCK_STREAM);
  static_assert(protocol::kNewsDescriptor == 3 && protocol::kNotesDescriptor == 4);
  pid_ = spawn(
      {.program = kernel::program_directory() + '/' + protocol::kCheckpointProgram,
       .arguments = {protocol::kCheckpointProgram, fmt::format("{}", order.apid)},
       .environment = {{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "PSCHED_DIR=" + order.run_directory}},
       .descriptors = {text.get(), null.get(), null.get(), pair.theirs.get(),
                       notes ? notes.get() : null.get()}});
  link_ = std::move(pair.ours);
  watch_.emplace(loop, link_.get()).when_readable([this] { receive(); });
}

void CriuProcess::consent() { send(link_.get(), "+", 1, MSG_DONTWAIT | MSG_NOSIGNAL); }

// A line at a time, since each may be the last that anyone wants.
void CriuProcess::receive() {
  using protocol::CheckpointStage;
  std::array<char, 4096> block{};
  const ssize_t seen = recv(link_.get(), block.data(), block.size(), MSG_DONTWAIT | MSG_PEEK);
  std::optional<protocol::CheckpointNews> news;
  if (seen > 0) {
    const std::size_t end = std::string_view(block.data(), seen).find('\n');
    const std::size_t size = std::min<std::size_t>(end, seen - 1) + 1;
    unread_.append(block.data(), recv(link_.get(), block.data(), size, MSG_DONTWAIT));
    if (unread_.ends_with('\n')) news = protocol::decode_news(std::exchange(unread_, {}));
  } else if (seen == 0 || errno != EAGAIN) {
    news = {.stage = CheckpointStage::failed,
            .text = fmt::format("{} was killed", protocol::kCheckpointProgram)};
  }
  if (!news || news->stage < CheckpointStage::done) watch_->when_readable([this] { receive(); });
  if (news) OnNews{on_news_}(*news);
}

}  // namespace psched::daemon
