#include "psched/protocol/messages.h"

#include <csignal>

#include "psched/protocol/json_codec.h"

namespace psched::protocol {
namespace {

template <class Variant>
std::string encode(const Variant& any) {
  return std::visit(
      [](const auto& message) {
        Json json = to_json_value(message);
        add_member(json, "type", std::string(message.kType));
        add_member(json, "version", kVersion);
        return dump(json) + '\n';
      },
      any);
}

template <class... Messages>
void decode(std::string_view line, std::variant<Messages...>& into) {
  const Json json = parse_object(line);
  const Json* version = find_member(json, "version");
  const Json* type = find_member(json, "type");
  expect(version != nullptr && type != nullptr, "a version and a type");
  if (const int spoken = from_json_value<int>(*version); spoken != kVersion) {
    throw Error("the other end speaks protocol {} and this one {}; use programs of one release",
                spoken, kVersion);
  }
  const auto name = from_json_value<std::string>(*type);
  const bool known =
      ((name == Messages::kType && (into = from_json_value<Messages>(json), true)) || ...);
  if (!known) throw Error("there is no message '{}'", printable(name.substr(0, 40)));
}

}  // namespace

Json parse_object(std::string_view text) {
  // Several times what a message needs, and too little to exhaust a stack.
  constexpr int kDeepest = 32;
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    expect(depth <= kDeepest, "less nesting");
    return true;
  };
  Json json = Json::parse(text, shallow, /*allow_exceptions=*/false);
  expect(json.is_object(), "one JSON object");
  return json;
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

const Json* find_member(const Json& object, const char* name) {
  const auto member = object.find(name);
  return member == object.end() ? nullptr : &*member;
}

void add_member(Json& object, const char* name, Json&& value) {
  if (!value.is_null()) object[name] = std::move(value);
}

void expect(bool holds, const char* wanted) {
  if (!holds) throw Error("malformed message: expected {}", wanted);
}

std::string encode_request(const ToDaemon& message) { return encode(message); }
std::string encode_reply(const FromDaemon& message) { return encode(message); }

ToDaemon decode_request(std::string_view line) {
  ToDaemon message;
  decode(line, message);
  return message;
}

FromDaemon decode_reply(std::string_view line) {
  FromDaemon message;
  decode(line, message);
  return message;
}

int relay_signal() { return SIGRTMIN + 2; }

}  // namespace psched::protocol
