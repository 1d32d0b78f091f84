#include "psched/protocol/messages.h"

#include <csignal>

#include "config/version.h"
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

std::string type_of(const Json& message) {
  const Json* version = find_member(message, "version");
  const Json* type = find_member(message, "type");
  expect(version != nullptr && type != nullptr, "a version and a type");
  if (const int theirs = integer_from<int>(*version); theirs != kVersion) {
    throw Error("the other end speaks protocol {} and this one {}; use programs of one release",
                theirs, kVersion);
  }
  return Decoder({}).read<std::string>(*type);
}

// False if the message is of none of these types.
template <class... Messages>
bool decode(const Json& message, Decoder& decoder, std::variant<Messages...>& into) {
  const std::string type = type_of(message);
  return ((type == Messages::kType && (into = decoder.read<Messages>(message), true)) || ...);
}

// Before the parser builds anything. Its own hook for this takes quadratic time on long arrays.
void check_extent(std::string_view text, std::size_t most_values) {
  // Several times what a message needs, and too little to exhaust a stack.
  constexpr int kDeepest = 32;
  int depth = 0;
  std::size_t values = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (next == '\\') ++at;
    if (next == '"') quoted = !quoted;
    if (quoted) continue;
    if (next == '[' || next == '{') expect(++depth <= kDeepest, "less nesting");
    if (next == ']' || next == '}') --depth;
    if (next == ',' || next == '[') expect(++values <= most_values, "fewer values");
  }
}

}  // namespace

Json parse_object(std::string_view text, std::size_t most_values) {
  check_extent(text, most_values);
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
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
  const Json json = parse_object(line, kMaxRequestValues);
  Decoder decoder({.most_id_span = kMaxRequestIdSpan});
  ToDaemon request;
  if (!decode(json, decoder, request)) {
    throw Error("there is no message '{}'", excerpt(type_of(json)));
  }
  if (const auto* hello = std::get_if<Hello>(&request); hello && hello->release != version()) {
    throw Error("this daemon is of psched {}, not {}", version(), excerpt(hello->release));
  }
  return request;
}

std::optional<FromDaemon> decode_if_known(std::string_view line) {
  Decoder decoder({.allow_unknown_names = true});
  FromDaemon message;
  if (!decode(parse_object(line), decoder, message)) return std::nullopt;
  if (decoder.met_unknown_name() && std::holds_alternative<Event>(message)) return std::nullopt;
  return message;
}

FromDaemon decode_reply(std::string_view line) {
  if (auto message = decode_if_known(line)) return std::move(*message);
  throw Error("this release does not know the message {}", excerpt(line));
}

int relay_signal() { return SIGRTMIN + 2; }

}  // namespace psched::protocol
