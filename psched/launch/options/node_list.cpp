#include "psched/launch/options/node_list.h"

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::launch {
namespace {

bool is_cray_name(std::string_view item) {
  return item.size() > 3 && item.starts_with("nid") &&
         item.substr(3, 1).find_first_of("0123456789[") == 0;
}

// Its digits are decimal, however many zeros pad them.
Nid cray_nid(std::string_view stem, std::string_view digits) {
  if (digits.starts_with("nid")) digits.remove_prefix(3);
  std::string number = fmt::format("{}{}", stem, digits);
  number.erase(0, std::min(number.find_first_not_of('0'), number.size() - 1));
  return static_cast<Nid>(parse_integer(number, 0, kMaxId));
}

void add_cray_nids(NodeSet& nids, std::string_view item) {
  std::string_view stem;
  std::string_view ranges = item.substr(3);
  if (const std::size_t open = ranges.find('['); open != std::string_view::npos) {
    if (!ranges.ends_with(']')) throw Error("'{}' does not end with ']'", excerpt(item));
    stem = ranges.substr(0, open);
    ranges = ranges.substr(open + 1, ranges.size() - open - 2);
  }
  for (const std::string_view range : split(ranges, ',')) {
    const std::size_t dash = range.find('-');
    const Nid first = cray_nid(stem, range.substr(0, dash));
    const Nid last =
        dash == std::string_view::npos ? first : cray_nid(stem, range.substr(dash + 1));
    if (first > last) throw Error("the range '{}' runs backwards", excerpt(range));
    nids.insert(first, last);
  }
}

// A host's name may start with a digit too.
bool is_numeric(std::string_view item) {
  const std::string_view digits =
      item.find("0x") == std::string_view::npos ? "0123456789- " : "0123456789- abcdefx";
  return item.find_first_not_of(digits) == std::string_view::npos;
}

void add_item(NodeList& list, std::string_view written) {
  const std::string item = lowered(trim(written));
  if (item.empty()) return;
  if (is_cray_name(item)) {
    add_cray_nids(list.nids, item);
  } else if (is_numeric(item)) {
    for (const auto& [first, last] : parse_id_ranges(item)) list.nids.insert(first, last);
  } else if (item.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") ==
             std::string::npos) {
    list.names.push_back(item);
  } else {
    throw Error("'{}' is neither a nid, a range of nids nor a name", excerpt(written));
  }
}

void add_items(NodeList& list, std::string_view text) {
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[' || text[at] == ']') in_brackets = text[at] == '[';
    if (text[at] != ',' || in_brackets) continue;
    add_item(list, text.substr(start, at - start));
    start = at + 1;
  }
  add_item(list, text.substr(start));
}

}  // namespace

NodeList parse_node_list(std::string_view text) {
  NodeList list;
  add_items(list, text);
  if (list.nids.empty() && list.names.empty()) throw Error("the list names no node");
  return list;
}

NodeList parse_node_file(std::string_view content, std::string_view name) {
  NodeList list;
  read_lines(content, name, [&](const std::vector<std::string>& words) {
    for (const std::string& word : words) add_items(list, word);
  });
  if (list.nids.empty() && list.names.empty()) throw Error("{} names no node", name);
  return list;
}

}  // namespace psched::launch
