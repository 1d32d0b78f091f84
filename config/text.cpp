#include "config/text.h"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <boost/locale/utf.hpp>
#include <numeric>

#include "config/error.h"

namespace psched {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\v\f";

char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

// Not by iconv: in the static aprun it would load a module of the host's C library.
std::string from_utf16(std::string_view bytes, std::string_view name) try {
  namespace conv = boost::locale::conv;
  if (bytes.size() % 2 != 0) throw conv::conversion_error();
  const std::size_t high = bytes.starts_with('\xff') ? 1 : 0;  // By the byte-order mark.
  const auto byte = [&](std::size_t at) -> unsigned {
    return static_cast<unsigned char>(bytes[at]);
  };
  std::u16string units;
  for (std::size_t at = 2; at < bytes.size(); at += 2)
    units += static_cast<char16_t>(byte(at + high) << 8U | byte(at + 1 - high));
  return conv::utf_to_utf<char>(units, conv::stop);
} catch (const boost::locale::conv::conversion_error&) {
  throw Error("{} is broken UTF-16; save it as UTF-8", name);
}

struct Character {
  unsigned code = 0;
  std::size_t length = 0;  // Zero if it is not well-formed UTF-8.
};

Character first_character(std::string_view text) {
  namespace utf = boost::locale::utf;
  const char* next = text.begin();
  const utf::code_point code = utf::utf_traits<char>::decode(next, text.end());
  if (code == utf::illegal || code == utf::incomplete) return {};
  return {code, static_cast<std::size_t>(next - text.begin())};
}

// The length of the well-formed, printable UTF-8 character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
  const auto [code, length] = first_character(text);
  const bool controls = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return controls || reorders ? 0 : length;
}

// The characters from here on stand for the bytes from 0x80 on.
constexpr unsigned kFirstByteCharacter = 0x10ff80;

// Quoted text, such as a path, keeps its own.
std::string with_plain_blanks(std::string_view line) {
  std::string plain;
  for (char quote = '\0'; !line.empty();) {
    const bool is_blank = quote == '\0' && line.starts_with(kNoBreakSpace);
    if (quote == '\0' ? line[0] == '"' || line[0] == '\'' : line[0] == quote)
      quote = quote == '\0' ? line[0] : '\0';
    plain += is_blank ? ' ' : line[0];
    line.remove_prefix(is_blank ? kNoBreakSpace.size() : 1);
  }
  return plain;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (lower(letter) == lower(to[at - 1]) ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string lowered(std::string_view text) {
  std::string result(text);
  std::transform(result.begin(), result.end(), result.begin(), lower);
  return result;
}

bool same_letters(std::string_view left, std::string_view right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](char a, char b) { return lower(a) == lower(b); });
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t at = 0; !text.empty() && at <= text.size();) {
    const std::size_t end = std::min(text.find(separator, at), text.size());
    pieces.push_back(text.substr(at, end - at));
    at = end + 1;
  }
  return pieces;
}

std::vector<std::string_view> split_blanks(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t at = text.find_first_not_of(kBlanks); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kBlanks, at);
    words.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(kBlanks, end);
  }
  return words;
}

std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  for (line = trim(line); !line.empty() && line[0] != '#'; line = trim(line)) {
    std::string& word = words.emplace_back();
    while (!line.empty() && kBlanks.find(line[0]) == std::string_view::npos) {
      const char first = line[0];
      line.remove_prefix(1);
      if (first != '"' && first != '\'') {
        word += first;
        continue;
      }
      const std::size_t close = line.find(first);
      if (close == std::string_view::npos) throw Error("a {} is never closed", first);
      word += line.substr(0, close);
      line.remove_prefix(close + 1);
    }
  }
  return words;
}

std::string as_plain_utf8(std::string_view content, std::string_view name) {
  if (content.starts_with("\xef\xbb\xbf")) content.remove_prefix(3);
  const bool is_utf16 = content.starts_with("\xfe\xff") || content.starts_with("\xff\xfe");
  return is_utf16 ? from_utf16(content, name) : std::string(content);
}

void read_lines(std::string_view content, std::string_view name,
                const std::function<void(const std::vector<std::string>& words)>& read) {
  read_numbered_lines(content, name, [&](const auto& words, unsigned /*line*/) { read(words); });
}

void read_numbered_lines(
    std::string_view content, std::string_view name,
    const std::function<void(const std::vector<std::string>& words, unsigned line)>& read) {
  const std::string text = as_plain_utf8(content, name);
  std::string_view rest = text;
  for (unsigned number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
    try {
      if (const auto words = split_words(with_plain_blanks(line)); !words.empty())
        read(words, number);
    } catch (const Error& error) {
      throw Error("{}:{}: {}", name, number, error.what());
    }
  }
}

std::string bytes_to_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto [code, length] = first_character(bytes);
    const bool is_plain = length > 0 && code < kFirstByteCharacter;
    const unsigned byte = static_cast<unsigned char>(bytes[0]);
    if (is_plain) {
      text += bytes.substr(0, length);
    } else {
      boost::locale::utf::utf_traits<char>::encode(kFirstByteCharacter | byte, back_inserter(text));
    }
    bytes.remove_prefix(is_plain ? length : 1);
  }
  return text;
}

std::string utf8_to_bytes(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; (at = text.find('\xf4')) != std::string_view::npos;) {
    const auto [code, length] = first_character(text.substr(at));
    const bool is_byte = code >= kFirstByteCharacter;
    bytes += text.substr(0, at);
    bytes += is_byte ? static_cast<char>(code & 0xffU) : text[at];
    text.remove_prefix(at + (is_byte ? length : 1));
  }
  return bytes += text;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::optional<std::string> closest(std::string_view word,
                                   const std::vector<std::string>& candidates) {
  constexpr std::size_t kLongestWord = 200;
  if (word.size() > kLongestWord) return std::nullopt;
  std::optional<std::string> best;
  std::size_t to_beat = std::max<std::size_t>(2, word.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (const std::size_t distance = edit_distance(word, candidate); distance < to_beat) {
      to_beat = distance;
      best = candidate;
    }
  }
  return best;
}

}  // namespace psched
