#include "psched/criu/protobuf.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "config/error.h"
#include "kernel_iface/descriptor.h"

namespace psched::criu {
namespace {

using Wire = protozero::pbf_wire_type;

std::string_view take(std::string_view& rest, std::uint64_t size) {
  if (size > rest.size()) throw Error("a file of the image is cut short");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

}  // namespace

Message::Message(std::string_view encoded) try {
  for (protozero::pbf_reader reader(encoded.data(), encoded.size()); reader.next();) {
    Field& field = fields_.emplace_back(Field{reader.tag(), reader.wire_type()});
    if (field.type == Wire::length_delimited) {
      field.bytes = reader.get_bytes();
    } else if (field.type == Wire::varint) {
      field.value = reader.get_uint64();
    } else {
      field.value = field.type == Wire::fixed64 ? reader.get_fixed64() : reader.get_fixed32();
    }
  }
} catch (const protozero::end_of_buffer_exception&) {
  throw Error("a file of the image is cut short");
} catch (const protozero::exception&) {
  throw Error("a file of the image is damaged");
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
  erase(field).fields_.push_back({field, Wire::length_delimited, 0, std::string(value)});
  return *this;
}

Message& Message::erase(unsigned field) {
  std::erase_if(fields_, [field](const Field& each) { return each.number == field; });
  return *this;
}

std::string Message::encoded() const {
  std::string text;
  protozero::pbf_writer writer(text);
  for (const auto& [number, type, value, bytes] : fields_) {
    if (type == Wire::length_delimited) writer.add_bytes(number, bytes);
    if (type == Wire::varint) writer.add_uint64(number, value);
    if (type == Wire::fixed64) writer.add_fixed64(number, value);
    if (type == Wire::fixed32) writer.add_fixed32(number, static_cast<std::uint32_t>(value));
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
