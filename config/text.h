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

// Splits at blanks. Quotes keep a word whole, and a '#' that starts a word starts a comment.
std::vector<std::string> split_words(std::string_view line);

// Without a byte order mark or no-break spaces, and converted if it was UTF-16.
std::string as_plain_utf8(std::string_view content);

// Calls `read` with the words of each line that has any. A byte order mark, UTF-16, and CR or CRLF
// line ends read as a clean file does. An Error from `read` leaves as "NAME:LINE: ...".
void read_lines(std::string_view content, std::string_view name,
                const std::function<void(const std::vector<std::string>& words)>& read);

// The same, with each line's number.
void read_numbered_lines(
    std::string_view content, std::string_view name,
    const std::function<void(const std::vector<std::string>& words, unsigned line)>& read);

// Safe for a terminal or a log: control characters and broken UTF-8 become \xNN.
std::string printable(std::string_view text);

// The candidate that `word` is most likely a misspelling of, if any is near.
std::optional<std::string> closest(std::string_view word,
                                   const std::vector<std::string>& candidates);

}  // namespace psched
