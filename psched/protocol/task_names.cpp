#include "psched/protocol/task_names.h"

#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::protocol {
namespace {

// What follows `mark`, which is cut off `text` with it.
std::optional<std::string_view> cut_after(std::string_view& text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

void add_indices(std::string_view piece, std::vector<TaskIndex>& indices) {
  const std::int64_t step = parse_integer(cut_after(piece, ':').value_or("1"), 1, INT32_MAX);
  const std::optional<std::string_view> end = cut_after(piece, '-');
  const std::int64_t first = parse_integer(piece, 0, INT32_MAX);
  const std::int64_t last = end ? parse_integer(*end, 0, INT32_MAX) : first;
  if (last < first) throw Error("{}-{} runs backwards", first, last);
  if (indices.size() + (last - first) / step >= kMostTasks)
    throw Error("it has more than {} indices", kMostTasks);
  for (std::int64_t index = first; index <= last; index += step)
    indices.push_back(static_cast<TaskIndex>(index));
}

std::string_view without_brackets(std::string_view text) {
  const std::string_view list = trim(text);
  return list.starts_with('[') && list.ends_with(']') ? list.substr(1, list.size() - 2) : list;
}

}  // namespace

std::string with_throttle(std::string_view array, unsigned most_at_once) {
  std::string_view list = without_brackets(array);
  cut_after(list, '%');
  return most_at_once == 0 ? std::string(list) : fmt::format("{}%{}", list, most_at_once);
}

Array parse_array(std::string_view text) try {
  std::string_view list = without_brackets(text);
  Array array;
  if (const auto most = cut_after(list, '%'))
    array.most_at_once = static_cast<unsigned>(parse_integer(*most, 1, INT32_MAX));
  if (list.empty()) throw Error("it has no index");
  for (const std::string_view piece : split(list, ',')) add_indices(piece, array.indices);
  if (!std::ranges::is_sorted(array.indices)) std::ranges::sort(array.indices);
  array.indices.erase(std::unique(array.indices.begin(), array.indices.end()), array.indices.end());
  return array;
} catch (const Error& error) {
  throw Error("'{}' is not an array, since {}; write it as in 1-1000%8, 0-15:4 or 1,5,9",
              excerpt(text), error.what());
}

std::string format_indices(const std::vector<TaskIndex>& indices) {
  std::string text;
  for (std::size_t first = 0; first < indices.size();) {
    const TaskIndex step = first + 1 < indices.size() ? indices[first + 1] - indices[first] : 1;
    std::size_t last = first;
    while (last + 1 < indices.size() && indices[last + 1] - indices[last] == step) ++last;
    if (step > 1 && last - first < 2) last = first;
    text += fmt::format("{}{}", text.empty() ? "" : ",", indices[first]);
    if (last > first) text += fmt::format("-{}", indices[last]);
    if (last > first && step > 1) text += fmt::format(":{}", step);
    first = last + 1;
  }
  return text;
}

TaskRef parse_task_ref(std::string_view text) {
  std::string_view id = trim(text);
  const std::optional<std::string_view> indices = cut_after(id, '_');
  if (id.empty() || id.find_first_not_of("0123456789") != std::string_view::npos)
    throw Error("'{}' is not a job's id; write it as in 7, 7_3 or 7_[1-9]", excerpt(text));
  return {Apid(parse_integer(id, 1, INT64_MAX)),
          indices && *indices != "*" ? format_indices(parse_array(*indices).indices) : ""};
}

// A comma in brackets, as in 7_[1,5], separates no ids.
std::vector<TaskRef> parse_task_refs(std::string_view list) {
  std::vector<TaskRef> refs;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    if (at == list.size() || (list[at] == ',' && !in_brackets)) {
      refs.push_back(parse_task_ref(list.substr(start, at - start)));
      start = at + 1;
    } else if (list[at] == '[' || list[at] == ']') {
      in_brackets = list[at] == '[';
    }
  }
  return refs;
}

std::string format_task_ref(const TaskRef& ref) {
  if (ref.indices.empty()) return fmt::format("{}", ref.job);
  const bool one = ref.indices.find_first_not_of("0123456789") == std::string::npos;
  return one ? fmt::format("{}_{}", ref.job, ref.indices)
             : fmt::format("{}_[{}]", ref.job, ref.indices);
}

}  // namespace psched::protocol
