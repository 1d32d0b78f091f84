// How numbers, sizes, times and lists are written. Every parser takes the whole text, ignores
// surrounding blanks and letter case, and throws an Error that quotes the text and shows a good
// one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/id_set.h"
#include "config/units.h"

namespace psched {

std::int64_t parse_integer(std::string_view text);
std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most);
double parse_real(std::string_view text);
// true, yes, on or 1, and their opposites.
bool parse_bool(std::string_view text);

// "512m", "1.5GB", "2GiB", PBS's "2mw". Powers of 1024; a bare number counts in `bare_unit`.
Bytes parse_size(std::string_view text, Bytes bare_unit);
// As "1536mb": the largest unit that loses nothing, so that it reads back the same.
std::string format_size(Bytes size);
// As "1.5 GB": rounded, for sentences and tables.
std::string describe_size(Bytes size);

// PBS's "[[hours:]minutes:]seconds[.fraction]", or with units as in "250ms", "1h30m", "2d", "1w".
Duration parse_duration(std::string_view text);
// As "1h30m" or "250ms"; reads back the same down to the millisecond.
std::string format_duration(Duration span);

// "1,4-7", with ids in decimal, octal (017) or hex (0x1f). Empty text is the empty list.
std::vector<std::pair<unsigned, unsigned>> parse_id_ranges(std::string_view text);
std::vector<unsigned> parse_id_list(std::string_view text);
std::string format_id_list(const std::vector<unsigned>& ids);

template <class Set>
Set parse_ids(std::string_view text) {
  Set ids;
  for (const auto& [first, last] : parse_id_ranges(text)) ids.insert(first, last);
  return ids;
}
template <class Tag>
std::string format_ids(const IdSet<Tag>& ids) {
  return format_id_list({ids.begin(), ids.end()});
}

// For quoting input in a message: safe to print, and cut to less than a line.
std::string excerpt(std::string_view text);

// "1 CPU", "2 CPUs".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace psched
