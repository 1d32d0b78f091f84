// What the BASIL sources share: a strict way in through pugixml, and a safe way out.
#pragma once

#include <initializer_list>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "pbsif/basil.h"

namespace psched::pbsif {

// 1.1 is its later dialect, which a client tells from the inventory's timestamp and mpp_host.
enum class Basil : unsigned char { v1_0, v1_1, v1_2 };

template <class... Args>
BasilFailure bad_syntax(fmt::format_string<Args...> text, Args&&... args) {
  return {ErrorClass::PERMANENT, ErrorSource::SYNTAX,
          fmt::format(text, std::forward<Args>(args)...)};
}

// Throws unless it is well-formed XML of BASIL's elements. What was read stays in `document`.
void load_request(pugi::xml_document& document, std::string_view text);

// These throw for an attribute that is not as asked, or is missing and has no fallback.
std::string_view text_of(pugi::xml_node node, const char* name);
std::int64_t number_of(pugi::xml_node node, const char* name, std::int64_t least, std::int64_t most,
                       std::optional<std::int64_t> fallback = std::nullopt);
std::string_view choice_of(pugi::xml_node node, const char* name,
                           std::initializer_list<std::string_view> choices,
                           std::optional<std::string_view> fallback = std::nullopt);

// An element of a response.
class Element {
 public:
  explicit Element(pugi::xml_node node) : node_(node) {}

  Element add(const char* name) { return Element(node_.append_child(name)); }
  Element set(const char* name, std::string_view value);
  Element set(const char* name, std::uint64_t value) { return set(name, std::to_string(value)); }
  Element set(const char* name, ResId id) { return set(name, number(id)); }
  void write(const std::string& text) { node_.text().set(text.c_str()); }

 private:
  pugi::xml_node node_;
};

std::string to_ascii_xml(const pugi::xml_document& document);

void add_inventory(Element data, Basil version, const gang::Snapshot& snapshot);

}  // namespace psched::pbsif
