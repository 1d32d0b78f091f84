// clear_node NID USER: keeps a node for one user for the next hour, asks everyone else's
// applications there to end, and waits until they have.
#include <psched/client.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <set>

namespace api = psched::api;

namespace {

void clear_node(unsigned nid, const std::string& user) {
  api::Client client;
  // Before reading the machine, so that no ending falls between the two.
  api::Events events = client.follow();

  const auto now = std::chrono::system_clock::now();
  std::cout << "reservation " << client.reserve(user, {nid}, now, now + std::chrono::hours(1))
            << '\n';

  std::set<api::Apid> awaited;
  for (const api::Application& app : client.machine().launched) {
    const auto is_there = [nid](const api::Pe& pe) { return pe.nid == nid; };
    if (app.user == user || std::none_of(app.pes.begin(), app.pes.end(), is_there)) continue;
    client.signal(app.apid, SIGTERM);
    awaited.insert(app.apid);
  }
  while (!awaited.empty()) {
    const api::Event event = events.next();
    if (event.change == api::Change::ended && awaited.erase(event.apid) != 0) {
      std::cout << "application " << event.apid << ' ' << to_string(event.change) << '\n';
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: clear_node NID USER\n";
    return 2;
  }
  try {
    clear_node(static_cast<unsigned>(std::stoul(argv[1])), argv[2]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "clear_node: " << error.what() << '\n';
    return 1;
  }
}
