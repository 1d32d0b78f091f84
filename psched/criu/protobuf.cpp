#include "psched/criu/protobuf.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "config/error.h"
#include "kernel_iface/descriptor.h"

namespace psched::criu {
namespace {

std::string_view take(std::string_view& rest, std::uint64_t size) {
  if (size > rest.size()) throw Error("a file of the image is cut short");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

// Seven bits a byte, the lowest first. The eighth says that more follow.
std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(take(rest, 1)[0]);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
  throw Error("a file of the image is damaged");
}

std::string varint(std::uint64_t value) {
  std::string text;
  for (; value >= 0x80; value >>= 7U) text += static_cast<char>(value | 0x80U);
  return text + static_cast<char>(value);
}

}  // namespace

Message::Message(std::string_view encoded) {
  while (!encoded.empty()) {
    const std::uint64_t key = take_varint(encoded);
    Field& field =
        fields_.emplace_back(Field{static_cast<unsigned>(key >> 3U), static_cast<Wire>(key & 7U)});
    if (field.type == Wire::varint) {
      field.value = take_varint(encoded);
    } else if (field.type == Wire::bytes) {
      field.bytes = take(encoded, take_varint(encoded));
    } else if (field.type == Wire::fixed64 || field.type == Wire::fixed32) {
      field.bytes = take(encoded, field.type == Wire::fixed64 ? 8 : 4);
    } else {
      throw Error("a file of the image is damaged");
    }
  }
}

std::uint64_t Message::number(unsigned field) const {
  const auto found = std::ranges::find(fields_, field, &Field::number);
  return found == fields_.end() ? 0 : found->value;
}

std::string Message::text(unsigned field) const {
  const auto found = std::ranges::find(fields_, field, &Field::number);
  return found == fields_.end() ? "" : found->bytes;
}

std::vector<Message> Message::messages(unsigned field) const {
  std::vector<Message> all;
  for (const Field& each : fields_) {
    if (each.number == field) all.emplace_back(each.bytes);
  }
  return all;
}

Message& Message::set(unsigned field, std::uint64_t value) {
  erase(field).fields_.push_back({field, Wire::varint, value});
  return *this;
}

Message& Message::set(unsigned field, std::string_view value) {
  erase(field).fields_.push_back({field, Wire::bytes, 0, std::string(value)});
  return *this;
}

Message& Message::erase(unsigned field) {
  std::erase_if(fields_, [field](const Field& each) { return each.number == field; });
  return *this;
}

std::string Message::encoded() const {
  std::string text;
  for (const auto& [number, type, value, bytes] : fields_) {
    text += varint(std::uint64_t{number} << 3U | static_cast<unsigned>(type));
    if (type == Wire::varint) text += varint(value);
    if (type == Wire::bytes) text += varint(bytes.size());
    text += bytes;
  }
  return text;
}

ImageFile ImageFile::read(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return {};
  const std::string content = kernel::read_file(path, kGiB);
  std::string_view rest = content;
  ImageFile file{std::string(take(rest, 2 * sizeof(std::uint32_t)))};
  while (!rest.empty()) {
    std::uint32_t size = 0;
    std::memcpy(&size, take(rest, sizeof size).data(), sizeof size);
    file.entries.emplace_back(take(rest, size));
  }
  return file;
}

void ImageFile::write(const std::string& path) const {
  std::string content = magic;
  for (const Message& entry : entries) {
    const std::string encoded = entry.encoded();
    const auto size = static_cast<std::uint32_t>(encoded.size());
    content.append(reinterpret_cast<const char*>(&size), sizeof size).append(encoded);
  }
  const auto file = kernel::Descriptor::open(path, O_WRONLY | O_CREAT | O_EXCL);
  if (!kernel::write_all(file.get(), content)) throw_errno("cannot write {}", path);
}

}  // namespace psched::criu
