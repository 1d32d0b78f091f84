#include "psched/launch/aprun/stored_spec.h"

#include <fcntl.h>
#include <unistd.h>

#include "config/error.h"
#include "kernel_iface/kernel_text.h"

namespace psched::launch {
namespace {

constexpr std::size_t kDigits = 8;

}  // namespace

std::string encode_lines(std::span<const std::string> lines) {
  std::string text = "\n" + std::string(kDigits, '0');
  std::size_t end = 0;
  for (const std::string& line : lines) text += fmt::format("{:0{}x}", end += line.size(), kDigits);
  for (const std::string& line : lines) text += line;
  return text;
}

StoredSpec::StoredSpec(kernel::Descriptor file) : file_(std::move(file)) {
  constexpr std::size_t kBlock = 32 * kKiB;
  fcntl(fd(), F_SETFD, FD_CLOEXEC);
  std::string json;
  for (std::size_t got = kBlock; got == kBlock;) {
    const std::string block = read_at(json.size(), kBlock);
    got = std::min(block.find('\n'), block.size());
    json.append(block, 0, got);
  }
  spec = protocol::decode_spec(json);
  table_ = json.size() + 1;
}

std::string StoredSpec::read_at(std::size_t offset, std::size_t most) const {
  std::string text(most, '\0');
  const ssize_t got = pread(fd(), text.data(), most, static_cast<off_t>(offset));
  if (got < 0) throw_errno("cannot read the stored job");
  text.resize(got);
  return text;
}

std::optional<std::string> StoredSpec::line(protocol::TaskIndex index) const {
  if (spec.lines == 0) return std::nullopt;
  const std::string bounds = read_at(table_ + (index - 1) * kDigits, 2 * kDigits);
  const auto start = kernel::leading_number(bounds.substr(0, kDigits), 16);
  const auto end = kernel::leading_number(bounds.substr(std::min(kDigits, bounds.size())), 16);
  std::string line =
      end > start ? read_at(table_ + (spec.lines + 1) * kDigits + start, end - start) : "";
  if (line.empty() || line.size() != end - start) throw Error("the stored list is damaged");
  return line;
}

}  // namespace psched::launch
