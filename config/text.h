// Small string helpers, and the one reader of line-oriented files that people edit.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace psched {

std::string_view trim(std::string_view text);
std::string lowered(std::string_view text);
bool same_letters(std::string_view left, std::string_view right);

// Every piece, empty ones too. Empty text has no pieces.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_blanks(std::string_view text);

// Text that is pasted from a web page has these, and they look like blanks.
inline constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

// Splits at blanks. Quotes keep a word whole, and a '#' that starts a word starts a comment.
std::vector<std::string> split_words(std::string_view line);

// Without its byte order mark, and converted if that says UTF-16. Other bytes stay as they are.
std::string as_plain_utf8(std::string_view content, std::string_view name);

// Calls `read` with the words of each line that has any. A byte order mark, UTF-16, CR or CRLF line
// ends, and no-break spaces outside quotes, read as a clean file does. An Error from `read` leaves
// as "NAME:LINE: ...".
void read_lines(std::string_view content, std::string_view name,
                const std::function<void(const std::vector<std::string>& words)>& read);

// The same, with each line's number.
void read_numbered_lines(
    std::string_view content, std::string_view name,
    const std::function<void(const std::vector<std::string>& words, unsigned line)>& read);

// Any bytes as well-formed UTF-8, as JSON needs, and back. A byte that is no part of a character
// becomes the private-use character U+10FF00 + byte.
std::string bytes_to_utf8(std::string_view bytes);
std::string utf8_to_bytes(std::string_view text);

// Safe for a terminal or a log: control characters and broken UTF-8 become \xNN.
std::string printable(std::string_view text);

// The candidate that `word` is most likely a misspelling of, if any is near.
std::optional<std::string> closest(std::string_view word,
                                   const std::vector<std::string>& candidates);

}  // namespace psched
