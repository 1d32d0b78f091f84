#include "psched/slurm_commands/labels.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "config/error.h"
#include "kernel_iface/self_process.h"

namespace psched::slurm_commands {
namespace {

constexpr std::size_t kLongestLine = 65'536;

struct LabelledStream {
  int target = -1;
  kernel::Pipe pipe = kernel::Pipe::open();
  std::string unfinished;
  bool in_long_line = false;  // Its beginning, with the label, has gone out.

  // Copies what is there now. A line goes out in one write, so that no other task's cuts into it.
  void copy(const std::string& label) {
    std::array<char, kLongestLine> block{};
    const ssize_t got = read(pipe.read.get(), block.data(), block.size());
    if (got > 0) unfinished.append(block.data(), got);
    if (got == 0) pipe.read.close();
    // As under Slurm, a labelled line always ends.
    if (got == 0 && (in_long_line || !unfinished.empty())) unfinished += '\n';
    std::size_t done = 0;
    for (std::size_t end = 0; (end = unfinished.find('\n', done)) != std::string::npos;
         done = end + 1)
      write_piece(label, unfinished.substr(done, end - done + 1));
    unfinished.erase(0, done);
    if (unfinished.size() >= kLongestLine) write_piece(label, std::exchange(unfinished, ""));
  }

  // Without a reader the task gets SIGPIPE, as it would without labels.
  void write_piece(const std::string& label, const std::string& piece) {
    if (!kernel::write_all(target, in_long_line ? piece : label + piece)) pipe.read.close();
    in_long_line = !piece.ends_with('\n');
  }
};

using Streams = std::array<LabelledStream, 2>;

// Waits for output, or for `also` to be readable, and copies what there is.
void copy_some(Streams& streams, const std::string& label, int also = -1) {
  std::array<pollfd, 3> watched{
      {{streams[0].pipe.read.get(), POLLIN}, {streams[1].pipe.read.get(), POLLIN}, {also, POLLIN}}};
  poll(watched.data(), watched.size(), -1);
  for (LabelledStream& stream : streams) stream.copy(label);
}

[[noreturn]] void copy_until_end(pid_t child, Streams& streams, const std::string& label) {
  auto& [out, err] = streams;
  // Among the others is MPI's socket, whose closing must mean that the task has closed it.
  kernel::close_all_except({STDOUT_FILENO, STDERR_FILENO, out.pipe.read.get(), err.pipe.read.get(),
                            out.pipe.write.get(), err.pipe.write.get()});
  for (LabelledStream& stream : streams) {
    stream.pipe.write.close();
    fcntl(stream.pipe.read.get(), F_SETFL, O_NONBLOCK);
  }
  // Not a pidfd, which would keep the job from being checkpointed.
  const kernel::SignalQueue children({SIGCHLD});
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    copy_some(streams, label, children.fd());
    while (children.next()) continue;
  }
  // Once for what the pipes hold, and once for their ends.
  for (LabelledStream* stream : {&out, &err, &out, &err}) stream->copy(label);
  // The task's children may write on, as while they handle the SIGTERM that has ended their shell.
  if ((out.pipe.read || err.pipe.read) && fork() == 0) {
    while (out.pipe.read || err.pipe.read) copy_some(streams, label);
    _exit(0);
  }
  if (WIFSIGNALED(status)) kernel::die_of(WTERMSIG(status));
  _exit(WEXITSTATUS(status));
}

}  // namespace

void label_output(const std::string& label) {
  Streams streams{{{STDOUT_FILENO}, {STDERR_FILENO}}};
  // Signals go to the whole process group, and it is for the task to answer them.
  sigset_t mask{};
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  kernel::block_all_signals();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw_errno("cannot start the task");
  if (child > 0) copy_until_end(child, streams, label);
  kernel::die_with_parent(parent);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  for (const LabelledStream& stream : streams) dup2(stream.pipe.write.get(), stream.target);
}

}  // namespace psched::slurm_commands
