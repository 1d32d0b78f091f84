// A BASIL request, against a backend that keeps what it is asked to reserve.
#include "pbsif/basil.h"

#include <algorithm>
#include <pugixml.hpp>

#include "fuzz.h"

namespace psched::fuzz {
namespace {

class Backend : public pbsif::BasilBackend {
 public:
  const gang::Snapshot& snapshot() override { return machine_; }
  NodeSet reserve(gang::Reservation& reservation) override {
    reservation.places = {{.cpus = {0}}};
    machine_.reservations.push_back(reservation);
    return {0};
  }
  void confirm(ResId /*id*/, int session, const std::string& /*job*/) override {
    require(session > 0, "a session's id is positive");
  }
  unsigned release(ResId id) override { throw pbsif::BasilFailure::no_entry(id); }
  void switch_out(ResId /*id*/, bool /*out*/) override {}

 private:
  gang::Snapshot machine_{
      .nodes = {{.cpus = {0, 1}, .memory = kGiB, .attributes = {.labels = {"slow"}}}}};
};

void check_answer(std::string_view request, Backend& backend) {
  const std::string xml = without_error([&] { return pbsif::answer_basil(request, backend).xml; });
  const auto plain = [](char letter) { return letter == '\n' || (letter >= ' ' && letter <= '~'); };
  require(std::ranges::all_of(xml, plain), "a response is plain ASCII");
  require(pugi::xml_document().load_string(xml.c_str()), "a response is well formed");
}

}  // namespace

void exercise(std::string_view input) {
  Backend backend;
  check_answer(input, backend);
  check_answer(R"(<BasilRequest protocol="1.2" method="QUERY" type="INVENTORY"/>)", backend);
}

}  // namespace psched::fuzz
