#include "pbsif/basil.h"

#include <algorithm>
#include <array>
#include <limits>

#include "config/spelling.h"
#include "config/text.h"
#include "pbsif/basil_xml.h"

namespace psched::pbsif {
namespace {

constexpr std::int64_t kMostPes = 1'000'000;
constexpr std::int64_t kMostMegabytes = std::int64_t{1} << 32U;
constexpr std::array<std::string_view, 3> kProtocols{"1.0", "1.1", "1.2"};

// One request, and the ResponseData that its answer goes into.
struct Exchange {
  pugi::xml_node request;
  Basil version;
  BasilBackend& backend;
  Element data;
};

ResId reservation_id(pugi::xml_node node) {
  const auto id = number_of(node, "reservation_id", 0, std::numeric_limits<std::int64_t>::max());
  return static_cast<ResId>(id);
}

// The items of every such array of `parent`.
std::vector<pugi::xml_node> items_in(pugi::xml_node parent, const char* array) {
  std::vector<pugi::xml_node> items;
  for (const pugi::xml_node each : parent.children(array)) {
    items.insert(items.end(), each.begin(), each.end());
  }
  return items;
}

std::vector<pugi::xml_node> named_reservations(const Exchange& exchange) {
  auto named = items_in(exchange.request, "ReservationArray");
  if (named.empty()) throw bad_syntax("the request needs a ReservationArray with a Reservation");
  return named;
}

std::string_view status_of(const gang::Snapshot& snapshot, ResId id) {
  bool running = false;
  bool suspended = false;
  for (const gang::AppStatus& app : snapshot.launched) {
    if (app.resid == id) (app.state == gang::AppState::suspended ? suspended : running) = true;
  }
  const auto found = std::ranges::find(snapshot.reservations, id, &gang::Reservation::id);
  const bool known = found != snapshot.reservations.end();
  if (!running && !suspended) return known ? "EMPTY" : "INVALID";
  // OpenPBS asks until it hears what it switched to, so a user's own suspension must not show.
  if (known) return !found->switched_out ? "RUN" : running ? "SWITCH" : "SUSPEND";
  return running ? "RUN" : "SUSPEND";
}

void answer_query(Exchange exchange) {
  const auto type = choice_of(exchange.request, "type", {"ENGINE", "INVENTORY", "STATUS"});
  if (type == "ENGINE") {
    // Slurm chooses its protocol by this version, and takes 5.0 for 1.2.
    Element engine = exchange.data.add("Engine").set("name", "ALPS").set("version", "5.0.0");
    if (exchange.version >= Basil::v1_1) engine.set("basil_support", "1.2,1.1,1.0");
  } else if (type == "INVENTORY") {
    add_inventory(exchange.data, exchange.version, exchange.backend.snapshot());
  } else {
    const auto named = named_reservations(exchange);
    const gang::Snapshot& snapshot = exchange.backend.snapshot();
    Element statuses = exchange.data.add("ReservationArray");
    for (const pugi::xml_node each : named) {
      const ResId id = reservation_id(each);
      statuses.add("Reservation").set("reservation_id", id).set("status", status_of(snapshot, id));
    }
  }
}

void read_nodes(pugi::xml_node param, gang::Part& part) {
  for (const pugi::xml_node list : items_in(param, "NodeParamArray")) {
    try {
      part.nodes = part.nodes.value_or(NodeSet{}) | parse_ids<NodeSet>(list.text().get());
    } catch (const Error& error) {
      throw bad_syntax("NodeParam: {}", error.what());
    }
  }
}

void read_labels(pugi::xml_node param, BasilBackend& backend, gang::Part& part) {
  for (const pugi::xml_node label : items_in(param, "LabelParamArray")) {
    const std::string_view name = text_of(label, "name");
    const bool hard = choice_of(label, "type", {"HARD", "SOFT"}, "HARD") == "HARD";
    if (choice_of(label, "disposition", {"ATTRACT", "REPEL"}, "ATTRACT") == "ATTRACT") {
      (hard ? part.hard_labels : part.soft_labels).emplace_back(name);
    } else if (hard) {
      for (const gang::NodeStatus& node : backend.snapshot().nodes) {
        if (std::ranges::count(node.attributes.labels, name) != 0) part.excluded.insert(node.nid);
      }
    }
  }
}

gang::Part read_part(pugi::xml_node param, BasilBackend& backend) {
  if (choice_of(param, "architecture", {"XT", "X2"}, "XT") != "XT" ||
      !items_in(param, "AccelParamArray").empty()) {
    throw BasilFailure(ErrorClass::PERMANENT, ErrorSource::BACKEND,
                       "every node here is an XT node without accelerators");
  }
  const auto optional_count = [&](const char* name) {
    return static_cast<unsigned>(number_of(param, name, 0, kMostPes, 0));
  };
  gang::Part part{.pes = static_cast<unsigned>(number_of(param, "width", 1, kMostPes)),
                  .depth = std::max(1U, optional_count("depth")),
                  .pes_per_node = optional_count("nppn"),
                  .threads_per_core = optional_count("nppcu")};
  for (const pugi::xml_node memory : items_in(param, "MemoryParamArray")) {
    const Bytes size = number_of(memory, "size_mb", 0, kMostMegabytes) * kMiB;
    if (choice_of(memory, "type", {"OS", "HUGEPAGE", "VIRTUAL"}, "OS") != "VIRTUAL") {
      part.memory_per_pe = std::max(part.memory_per_pe, size);
    }
  }
  read_nodes(param, part);
  read_labels(param, backend, part);
  return part;
}

void answer_reserve(Exchange exchange) {
  const auto params = items_in(exchange.request, "ReserveParamArray");
  if (params.empty() || params.front().parent() != params.back().parent()) {
    throw bad_syntax("RESERVE needs one ReserveParamArray with a ReserveParam");
  }
  const pugi::xml_node array = params.front().parent();
  gang::Reservation reservation{.user = std::string(text_of(array, "user_name")),
                                .account = array.attribute("account_name").value(),
                                .job = array.attribute("batch_id").value()};
  for (const pugi::xml_node param : params) {
    reservation.request.parts.push_back(read_part(param, exchange.backend));
    reservation.request.exclusive |=
        choice_of(param, "reservation_mode", {"EXCLUSIVE", "SHARED"}, "SHARED") == "EXCLUSIVE";
  }

  const NodeSet nodes = exchange.backend.reserve(reservation);
  Element reserved = exchange.data.add("Reserved").set("reservation_id", reservation.id);
  if (exchange.version == Basil::v1_0) {
    reserved.set("admin_cookie", "0").set("alloc_cookie", "0");
    return;
  }
  Element listed = reserved.add("ReservedNodeArray");
  for (const Nid nid : nodes) listed.add("ReservedNode").set("node_id", nid);
}

void answer_confirm(Exchange exchange) {
  const pugi::xml_node request = exchange.request;
  const ResId id = reservation_id(request);
  const bool by_cookie =
      !request.attribute("pagg_id") &&
      (exchange.version == Basil::v1_0 || !request.attribute("admin_cookie").empty());
  const auto session = number_of(request, by_cookie ? "admin_cookie" : "pagg_id", 1,
                                 std::numeric_limits<int>::max());
  exchange.backend.confirm(id, static_cast<int>(session), request.attribute("job_name").value());
  Element confirmed = exchange.data.add("Confirmed");
  if (exchange.version >= Basil::v1_1) confirmed.set("reservation_id", id).set("pagg_id", session);
}

void answer_release(Exchange exchange) {
  const ResId id = reservation_id(exchange.request);
  const unsigned claims = exchange.backend.release(id);
  Element released = exchange.data.add("Released");
  if (exchange.version >= Basil::v1_1) released.set("reservation_id", id);
  if (exchange.version >= Basil::v1_2) released.set("claims", claims);
}

void answer_switch(Exchange exchange) {
  if (exchange.version < Basil::v1_2) throw bad_syntax("SWITCH needs protocol 1.2");
  // All are read first, so that a bad request changes nothing.
  std::vector<std::pair<ResId, bool>> orders;
  for (const pugi::xml_node each : named_reservations(exchange)) {
    orders.emplace_back(reservation_id(each), choice_of(each, "action", {"OUT", "IN"}) == "OUT");
  }
  Element results = exchange.data.add("ReservationArray");
  for (const auto& [id, out] : orders) {
    exchange.backend.switch_out(id, out);
    results.add("Reservation").set("reservation_id", id).set("status", "SUCCESS");
  }
}

struct Method {
  std::string_view name;
  void (*answer)(Exchange);
};

constexpr std::array<Method, 5> kMethods{{{"QUERY", answer_query},
                                          {"RESERVE", answer_reserve},
                                          {"CONFIRM", answer_confirm},
                                          {"RELEASE", answer_release},
                                          {"SWITCH", answer_switch}}};

const Method* method_of(pugi::xml_node request) {
  const auto* found = std::ranges::find_if(kMethods, [&](const Method& method) {
    return same_letters(method.name, request.attribute("method").value());
  });
  return found == kMethods.end() ? nullptr : found;
}

// Echoes the request's protocol and method, as far as they could be read.
Element start_response(pugi::xml_document& response, pugi::xml_node request, const char* status) {
  std::string_view protocol = request.attribute("protocol").value();
  if (protocol.empty() || protocol.size() > 8) protocol = kProtocols.front();
  const Method* method = method_of(request);
  response.reset();
  Element root = Element(response.root()).add("BasilResponse").set("protocol", protocol);
  return root.add("ResponseData")
      .set("status", status)
      .set("method", method != nullptr ? method->name : "UNDEFINED");
}

void succeed(pugi::xml_document& response, pugi::xml_node request, BasilBackend& backend) {
  const std::string_view protocol = text_of(request, "protocol");
  const auto* known = std::ranges::find(kProtocols, protocol);
  if (known == kProtocols.end()) {
    throw BasilFailure(ErrorClass::PERMANENT, ErrorSource::BACKEND,
                       fmt::format("protocol {} is not supported; use 1.0, 1.1 or 1.2", protocol));
  }
  const Method* method = method_of(request);
  if (method == nullptr) throw bad_syntax("there is no method '{}'", text_of(request, "method"));
  method->answer({request, static_cast<Basil>(known - kProtocols.begin()), backend,
                  start_response(response, request, "SUCCESS")});
}

// Clients copy it into a small buffer, and some use it as a printf format.
std::string safe_message(std::string_view text) {
  constexpr std::size_t kLongest = 199;
  std::string message(text.substr(0, kLongest));
  if (text.size() > kLongest) message.replace(kLongest - 3, 3, "...");
  std::ranges::replace_if(
      message, [](char letter) { return letter < ' ' || letter > '~' || letter == '%'; }, '?');
  return message;
}

void fail(pugi::xml_document& response, pugi::xml_node request, const BasilFailure& failure) {
  start_response(response, request, "FAILURE")
      .set("error_class", name_of(failure.error_class()))
      .set("error_source", name_of(failure.source()))
      .add("Message")
      .set("severity", "ERROR")
      .write(safe_message(failure.what()));
}

}  // namespace

BasilResponse answer_basil(std::string_view request, BasilBackend& backend) {
  pugi::xml_document document;
  pugi::xml_document response;
  try {
    load_request(document, request);
    succeed(response, document.document_element(), backend);
    return {to_ascii_xml(response), true};
  } catch (const BasilFailure& failure) {
    fail(response, document.document_element(), failure);
  }
  return {to_ascii_xml(response), false};
}

}  // namespace psched::pbsif
