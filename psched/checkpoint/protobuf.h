// Just enough of Protocol Buffers to read and edit CRIU's image files, field by number. Whatever is
// not touched is written back as it was, so fields from later releases survive.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace psched::checkpoint {

class Message {
 public:
  Message() = default;
  // Throws if it is malformed.
  explicit Message(std::string_view encoded);

  // Zero or empty for a field that is absent.
  std::uint64_t number(unsigned field) const;
  std::string text(unsigned field) const;
  Message message(unsigned field) const { return Message(text(field)); }
  std::vector<Message> messages(unsigned field) const;

  Message& set(unsigned field, std::uint64_t value);
  Message& set(unsigned field, std::string_view value);
  Message& set(unsigned field, const Message& value) { return set(field, value.encoded()); }
  Message& erase(unsigned field);

  std::string encoded() const;

 private:
  struct Field {
    unsigned number = 0;
    unsigned type = 0;
    std::uint64_t value = 0;  // Of a varint.
    std::string bytes;        // Of any other.
  };

  std::vector<Field> fields_;
};

// Two magic numbers, and then messages, each after its size.
struct ImageFile {
  std::string magic;
  std::vector<Message> entries;

  // CRIU leaves out a file that would have no entries.
  static ImageFile read(const std::string& path);
  void write(const std::string& path) const;
};

}  // namespace psched::checkpoint
