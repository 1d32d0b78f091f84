#include "pbsif/basil_xml.h"

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

#include "config/spelling.h"
#include "config/text.h"

namespace psched::pbsif {
namespace {

using Nesting = std::pair<std::string_view, std::string_view>;

// Every parent and child that a request may have. It has no cycle, so it bounds the depth too.
constexpr std::array<Nesting, 13> kNestings{{
    {"", "BasilRequest"},
    {"BasilRequest", "ReserveParamArray"},
    {"BasilRequest", "ReservationArray"},
    {"ReservationArray", "Reservation"},
    {"ReserveParamArray", "ReserveParam"},
    {"ReserveParam", "MemoryParamArray"},
    {"ReserveParam", "NodeParamArray"},
    {"ReserveParam", "LabelParamArray"},
    {"ReserveParam", "AccelParamArray"},
    {"MemoryParamArray", "MemoryParam"},
    {"NodeParamArray", "NodeParam"},
    {"LabelParamArray", "LabelParam"},
    {"AccelParamArray", "AccelParam"},
}};

BasilFailure bad_xml(std::string_view text) {
  return {ErrorClass::PERMANENT, ErrorSource::PARSER, text};
}

// pugixml lets through some of what XML forbids.
void check_children(pugi::xml_node parent) {
  const std::string_view name = parent.name();
  for (const pugi::xml_node child : parent.children()) {
    if (child.type() == pugi::node_doctype) throw bad_xml("a request may not have a DOCTYPE");
    if (child.type() != pugi::node_element) {
      if (name != "NodeParam") throw bad_xml("the request has text where only elements belong");
      continue;
    }
    if (std::ranges::count(kNestings, Nesting(name, child.name())) == 0) {
      throw bad_syntax("{} cannot hold the element {}", name.empty() ? "a request" : name,
                       child.name());
    }
    std::set<std::string_view> seen;
    for (const pugi::xml_attribute attribute : child.attributes()) {
      if (!seen.insert(attribute.name()).second) {
        throw bad_xml(fmt::format("{} has {} twice", child.name(), attribute.name()));
      }
    }
    check_children(child);
  }
}

}  // namespace

void load_request(pugi::xml_document& document, std::string_view text) {
  constexpr unsigned kOptions = pugi::parse_default | pugi::parse_doctype | pugi::parse_fragment;
  const auto parsed =
      document.load_buffer(text.data(), std::min(text.size(), kMaxBasilBytes), kOptions);
  if (text.size() > kMaxBasilBytes) {
    throw bad_xml(fmt::format("the request is longer than {}", describe_size(kMaxBasilBytes)));
  }
  if (!parsed) throw bad_xml(fmt::format("{} at byte {}", parsed.description(), parsed.offset));
  check_children(document.root());
  if (!document.first_child() || document.first_child() != document.last_child()) {
    throw bad_xml("the input must be one BasilRequest element");
  }
}

std::string_view text_of(pugi::xml_node node, const char* name) {
  const std::string_view text = node.attribute(name).value();
  if (text.empty()) throw bad_syntax("{} needs the attribute {}", node.name(), name);
  return text;
}

std::int64_t number_of(pugi::xml_node node, const char* name, std::int64_t least, std::int64_t most,
                       std::optional<std::int64_t> fallback) {
  if (fallback && !node.attribute(name)) return *fallback;
  const std::string_view text = text_of(node, name);
  try {
    return parse_integer(text, least, most);
  } catch (const Error& error) {
    throw bad_syntax("{}: {}", name, error.what());
  }
}

std::string_view choice_of(pugi::xml_node node, const char* name,
                           std::initializer_list<std::string_view> choices,
                           std::optional<std::string_view> fallback) {
  if (fallback && !node.attribute(name)) return *fallback;
  const std::string_view text = text_of(node, name);
  std::string listed;
  for (const std::string_view choice : choices) {
    if (same_letters(text, choice)) return choice;
    listed += fmt::format("{}{}", listed.empty() ? "" : ", ", choice);
  }
  throw bad_syntax("{} must be one of {}, not '{}'", name, listed, text);
}

Element Element::set(const char* name, std::string_view value) {
  node_.append_attribute(name).set_value(printable(value).c_str());
  return *this;
}

std::string to_ascii_xml(const pugi::xml_document& document) {
  std::ostringstream saved;
  document.save(saved, "  ");
  std::string xml;
  for (const wchar_t letter : pugi::as_wide(saved.str())) {
    // ALPS has no blank before the end of an empty element.
    if (letter == '\n' && xml.ends_with(" />")) xml.erase(xml.size() - 3, 1);
    if (letter < 0x80) {
      xml += static_cast<char>(letter);
    } else {
      const bool allowed = letter != 0xfffe && letter != 0xffff;
      xml += fmt::format("&#{};", allowed ? static_cast<unsigned>(letter) : 0xfffd);
    }
  }
  return xml;
}

}  // namespace psched::pbsif
