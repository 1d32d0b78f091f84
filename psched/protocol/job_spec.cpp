#include "psched/protocol/job_spec.h"

#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "kernel_iface/kernel_text.h"
#include "kernel_iface/process.h"
#include "psched/protocol/json_codec.h"

namespace psched::protocol {
namespace {

// The stored form of a spec is ASCII.
void escape_bytes(std::string& text) {
  std::string escaped;
  for (const unsigned char byte : text) {
    escaped +=
        byte >= 0x7f ? fmt::format("\x7f{:02x}", byte) : std::string(1, static_cast<char>(byte));
  }
  text = std::move(escaped);
}

void restore_bytes(std::string& text) {
  for (auto at = text.find('\x7f'); at != std::string::npos; at = text.find('\x7f', at + 1)) {
    text.replace(at, 3, 1, static_cast<char>(kernel::leading_number(text.substr(at + 1, 2), 16)));
  }
}

void each_text(JobSpec& spec, void (*change)(std::string&)) {
  JobSpec::each_field(spec, [change]<class Field>(const char* /*name*/, Field& field) {
    if constexpr (std::is_same_v<Field, std::string>) change(field);
    if constexpr (kIsA<Field, std::vector>) std::ranges::for_each(field, change);
  });
}

std::string short_host_name() {
  const std::string host = kernel::host_name();
  return host.substr(0, host.find('.'));
}

std::optional<std::string> value_for(char letter, unsigned width, const PatternValues& values) {
  const auto padded = [width](std::uint64_t value) {
    return fmt::format("{:0{}}", value, std::max(width, 1U));
  };
  switch (letter) {
    case 'j':
    case 'A':
      return padded(number(values.job));
    case 'J':
      return padded(number(values.task));
    case 'I':
      return padded(number(values.is_last ? values.job : values.task));
    case 'a':
      return padded(values.index.value_or(0));
    case 'r':
      return padded(values.earlier_runs);
    case 'R':
      return values.earlier_runs > 0 ? padded(values.earlier_runs) : "";
    case 'x':
      return values.name;
    case 'u':
      return values.user;
    case 'N':
      return short_host_name();
    case '%':
      return "%";
    default:
      return std::nullopt;
  }
}

// The one that begins there, or nothing.
std::string_view placeholder_at(std::string_view text, std::size_t at) {
  if (text[at] != '{' || (at > 0 && text[at - 1] == '$')) return {};
  for (const std::string_view each : {"{}", "{.}", "{/}", "{/.}", "{//}", "{#}"}) {
    if (text.substr(at).starts_with(each)) return each;
  }
  return {};
}

std::string value_for(std::string_view placeholder, std::string_view line, TaskIndex number) {
  if (placeholder == "{}") return std::string(line);
  if (placeholder == "{#}") return std::to_string(number);
  std::filesystem::path path = line;
  if (!path.has_filename()) path = path.parent_path();
  if (placeholder == "{//}") return path.has_parent_path() ? path.parent_path() : ".";
  if (placeholder == "{.}") return path.replace_extension();
  return placeholder == "{/}" ? path.filename() : path.stem();
}

}  // namespace

bool has_placeholder(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!placeholder_at(text, at).empty()) return true;
  }
  return false;
}

std::string fill_placeholders(std::string_view text, std::string_view line, TaskIndex number) {
  std::string filled;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view placeholder = placeholder_at(text, at);
    placeholder.empty() ? filled += text[at] : filled += value_for(placeholder, line, number);
    at += std::max<std::size_t>(placeholder.size(), 1);
  }
  return filled;
}

std::string encode_spec(JobSpec spec) {
  each_text(spec, escape_bytes);
  return to_json_text(spec);
}

JobSpec decode_spec(std::string_view text) {
  auto spec = from_json_text<JobSpec>(text);
  each_text(spec, restore_bytes);
  return spec;
}

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char letter : text) pattern.append(letter == '%' ? 2 : 1, letter);
  return pattern;
}

std::string with_name(std::string_view pattern, std::string_view name) {
  std::string filled;
  for (std::size_t mark = 0; (mark = pattern.find('%')) != std::string_view::npos;) {
    const std::size_t end =
        std::min(pattern.find_first_not_of("0123456789", mark + 1), pattern.size() - 1) + 1;
    filled += pattern.substr(0, mark);
    filled += pattern[end - 1] == 'x' ? literal_pattern(name) : pattern.substr(mark, end - mark);
    pattern.remove_prefix(end);
  }
  return filled += pattern;
}

std::string expand_pattern(std::string_view pattern, const PatternValues& values) {
  constexpr unsigned kWidest = 20;
  std::string text;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (const auto placeholder = placeholder_at(pattern, at); values.line && !placeholder.empty()) {
      text += value_for(placeholder, *values.line, values.index.value_or(0));
      at += placeholder.size() - 1;
      continue;
    }
    if (pattern[at] != '%') {
      text += pattern[at];
      continue;
    }
    const std::size_t mark = at;
    at = std::min(pattern.find_first_not_of("0123456789", mark + 1), pattern.size());
    const auto width = std::min(
        kernel::leading_number<unsigned>(pattern.substr(mark + 1, at - mark - 1)), kWidest);
    const auto value = value_for(at < pattern.size() ? pattern[at] : '\0', width, values);
    if (!value) {
      throw Error("'{}' in '{}' stands for nothing; use %j, %x, %a, %u or %N, or %% for a %",
                  excerpt(pattern.substr(mark, at - mark + 1)), excerpt(pattern));
    }
    text += *value;
  }
  return text;
}

}  // namespace psched::protocol
