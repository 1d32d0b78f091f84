// Reads and edits the Protocol Buffers in CRIU's image files, field by number. Whatever is
// not touched is written back as it was, so fields from later releases survive.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace psched::criu {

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
  enum class Wire : unsigned char { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };
  struct Field {
    unsigned number = 0;
    Wire type{};
    std::uint64_t value = 0;
    std::string bytes;  // If it is not a varint.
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

}  // namespace psched::criu
