#include "psched/commands/psview/party_map.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <span>
#include <utility>

#include "psched/commands/common/snapshot_queries.h"

namespace psched::commands {
namespace {

constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
// Light backgrounds from xterm's 256, on which black can be read.
constexpr std::array kBackgrounds{75, 215, 114, 211, 141, 80, 221, 174, 147, 149, 219, 180, 152};

constexpr std::size_t kMargin = 10;     // For the rows' names.
constexpr std::size_t kWidestCell = 4;  // Room for a CPU's number, or for "100%".
constexpr double kNoticeableLoad = 0.1;

// One column of the map, or several on a small machine.
struct Cell {
  std::vector<Cpu> cpus;
  const gang::NodeStatus* node = nullptr;  // Of its first CPU.
  bool starts_node = false;
  double memory = 0;   // The share that is taken of its fullest node.
  double outside = 0;  // The mean over its CPUs.
  std::size_t column = 0;
};

using Band = std::vector<Cell>;

struct Layout {
  std::vector<Band> bands;
  std::size_t cpus_per_cell = 1;
  std::size_t cell_width = 1;
  bool nodes_apart = false;  // A blank column stands between nodes, and no cell spans two.
};

std::vector<Cell> cells_of(const gang::Snapshot& snapshot, const Layout& layout) {
  std::vector<Cell> cells;
  for (const gang::NodeStatus& node : snapshot.nodes) {
    for (std::size_t at = 0; at < node.cpus.size(); ++at) {
      if (cells.empty() || cells.back().cpus.size() == layout.cpus_per_cell ||
          (at == 0 && layout.nodes_apart)) {
        cells.push_back({.node = &node, .starts_node = at == 0});
      }
      Cell& cell = cells.back();
      cell.cpus.push_back(node.cpus[at]);
      cell.memory =
          std::max(cell.memory, share_of(node.memory_charged + node.memory_reserved, node.memory));
      const double load = at < node.outside_load.size() ? node.outside_load[at] : 0;
      cell.outside += (load - cell.outside) / static_cast<double>(cell.cpus.size());
    }
  }
  return cells;
}

// A node that fits in one band is not split over two.
void break_into_bands(Layout& layout, std::vector<Cell> cells, std::size_t room) {
  std::size_t column = room;
  for (Cell& cell : cells) {
    std::size_t needed = layout.cell_width;
    if (cell.starts_node && layout.nodes_apart) {
      ++column;
      needed *= (cell.node->cpus.size() + layout.cpus_per_cell - 1) / layout.cpus_per_cell;
    }
    // Whole eights keep the CPU numbers of a long band round.
    if (column + needed > room || (!layout.nodes_apart && column >= room / 8 * 8)) {
      layout.bands.emplace_back();
      column = 0;
    }
    cell.column = std::exchange(column, column + layout.cell_width);
    layout.bands.back().push_back(std::move(cell));
  }
}

Layout layout_at(const gang::Snapshot& snapshot, std::size_t cpus_per_cell, std::size_t room) {
  std::size_t cpus = 0;
  std::size_t nodes = 0;
  for (const gang::NodeStatus& node : snapshot.nodes) {
    cpus += node.cpus.size();
    nodes += node.cpus.empty() ? 0 : 1;
  }
  if (cpus == 0) return {};
  Layout layout{.cpus_per_cell = cpus_per_cell};
  if (cpus_per_cell == 1 && cpus + nodes - 1 <= room) {
    layout.cell_width = std::min(kWidestCell, (room - (nodes - 1)) / cpus);
    layout.nodes_apart = true;
  } else {
    layout.nodes_apart = cpus / cpus_per_cell >= nodes * kWidestCell;
  }
  break_into_bands(layout, cells_of(snapshot, layout), room);
  return layout;
}

char tenths_digit(double share) {
  return static_cast<char>('0' + std::clamp(share * 10, 0.0, 9.0));
}

class BandPainter {
 public:
  BandPainter(const Layout& layout, const Band& band) : layout_(layout), band_(band) {}

  std::string nodes() const {
    return ruler([](const Cell& cell, std::size_t at) {
      return cell.starts_node || at == 0 ? std::to_string(cell.node->nid) : "";
    });
  }

  std::string cpus() const {
    return ruler([this](const Cell& cell, std::size_t at) {
      const bool wanted = layout_.cell_width > 2 || (cell.starts_node && layout_.nodes_apart) ||
                          (into_node(at) % 8 == 0 && !near_node_end(at));
      return wanted ? std::to_string(cell.cpus.front()) : "";
    });
  }

  std::string party(const std::map<Cpu, Apid>& owners, const AppLetters& keys) const {
    return strip([&](const Cell& cell) {
      std::optional<Apid> owner;
      for (const Cpu cpu : cell.cpus) {
        const auto found = owners.find(cpu);
        if (found == owners.end()) continue;
        if (owner && *owner != found->second) return filled('+');
        owner = found->second;
      }
      if (owner) return keys.draw(*owner, layout_.cell_width);
      return filled(cell.node->attributes.state == gang::NodeState::up ? '.' : 'x');
    });
  }

  std::string outside() const {
    return strip([this](const Cell& cell) {
      return filled(cell.outside < kNoticeableLoad ? '.' : tenths_digit(cell.outside));
    });
  }

  std::string memory_in_percent() const {
    return ruler([](const Cell& cell, std::size_t at) {
      return cell.starts_node || at == 0 ? percent(cell.memory) : "";
    });
  }

  std::string memory_in_tenths() const {
    return strip([this](const Cell& cell) { return filled(tenths_digit(cell.memory)); });
  }

 private:
  std::string filled(char letter) const { return std::string().append(layout_.cell_width, letter); }

  // Cells since the node began, where nodes stand apart; otherwise since the band did.
  std::size_t into_node(std::size_t at) const {
    std::size_t first = at;
    while (first > 0 && !(layout_.nodes_apart && band_[first].starts_node)) --first;
    return at - first;
  }

  // A label here might crowd out the next node's.
  bool near_node_end(std::size_t at) const {
    const auto next =
        std::span(band_).subspan(at + 1, std::min(kWidestCell, band_.size() - at - 1));
    return at > 0 && layout_.nodes_apart && std::ranges::any_of(next, &Cell::starts_node);
  }

  // Labels stand at their cells, but for those that would touch the one before.
  std::string ruler(auto label_of) const {
    std::string line;
    for (std::size_t at = 0; at < band_.size(); ++at) {
      const std::string label = label_of(band_[at], at);
      const std::size_t column = band_[at].column;
      if (label.empty() || (!line.empty() && line.size() >= column)) continue;
      if (!layout_.nodes_apart && at % 8 != 0) continue;
      line.append(column - line.size(), ' ').append(label);
    }
    return line;
  }

  std::string strip(auto draw) const {
    std::string line;
    std::size_t column = 0;
    for (const Cell& cell : band_) {
      line.append(cell.column - column, ' ').append(draw(cell));
      column = cell.column + layout_.cell_width;
    }
    return line;
  }

  const Layout& layout_;
  const Band& band_;
};

struct PartyRow {
  std::string name;
  std::map<Cpu, Apid> owners;
  CpuSet taken;
};

// Gangs that share CPUs without turns cannot be drawn in one row, so their party goes on beneath.
std::vector<PartyRow> party_rows(const gang::Snapshot& snapshot) {
  std::map<Apid, const gang::AppStatus*> apps;
  for (const gang::AppStatus& app : snapshot.launched) apps[app.apid] = &app;
  std::vector<PartyRow> rows;
  unsigned count = 0;
  for (const std::vector<Apid>& party : snapshot.parties) {
    const std::size_t first = rows.size();
    rows.emplace_back();
    bool runs = true;
    for (const Apid apid : party) {
      const gang::AppStatus* app = apps[apid];
      if (app == nullptr) continue;
      runs = runs && app->state == gang::AppState::running;
      const CpuSet cpus = gang::cpus_of(app->places);
      std::size_t at = first;
      while (at < rows.size() && rows[at].taken.intersects(cpus)) ++at;
      PartyRow& row = at < rows.size() ? rows[at] : rows.emplace_back();
      row.taken |= cpus;
      for (const Cpu cpu : cpus) row.owners[cpu] = apid;
    }
    rows[first].name = fmt::format("party {}{}", ++count, runs ? "*" : "");
  }
  if (rows.empty()) rows.push_back({"idle"});
  return rows;
}

bool has_outside_load(const gang::Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.nodes, [](const gang::NodeStatus& node) {
    return std::ranges::any_of(node.outside_load, [](double l) { return l >= kNoticeableLoad; });
  });
}

// Whether each node has the room for "100%".
bool takes_percentages(const Layout& layout) {
  return layout.nodes_apart && std::ranges::all_of(layout.bands, [&](const Band& band) {
           return std::ranges::all_of(band, [&](const Cell& cell) {
             const std::size_t cells = cell.node->cpus.size() / layout.cpus_per_cell;
             return cells * layout.cell_width >= kWidestCell;
           });
         });
}

std::string map_title(const Layout& layout, bool has_digits) {
  std::string title = "Parties (* runs now";
  if (layout.cpus_per_cell > 1) {
    title += fmt::format("; {} CPUs a column, + where mixed", layout.cpus_per_cell);
  }
  return title + (has_digits ? "; digits are tenths)" : ")");
}

Lines draw_map(const Layout& layout, const std::vector<PartyRow>& parties, const AppLetters& keys,
               bool with_outside) {
  const bool in_percent = takes_percentages(layout);
  Lines lines{map_title(layout, with_outside || !in_percent)};
  const auto add = [&](std::string_view name, const std::string& row) {
    lines.push_back(fmt::format("{:<{}}{}", name, kMargin, row));
  };
  for (const Band& band : layout.bands) {
    const BandPainter paint(layout, band);
    if (lines.size() > 1) lines.emplace_back();
    add("node", paint.nodes());
    add("cpu", paint.cpus());
    for (const PartyRow& party : parties) add(party.name, paint.party(party.owners, keys));
    if (with_outside) add("outside", paint.outside());
    add("memory", in_percent ? paint.memory_in_percent() : paint.memory_in_tenths());
  }
  return lines;
}

}  // namespace

AppLetters::AppLetters(const gang::Snapshot& snapshot, bool colour) : colour_(colour) {
  std::bitset<kLetters.size()> taken;
  for (const gang::AppStatus& app : snapshot.launched) {
    if (taken.all()) taken.reset();
    std::size_t index = (number(app.apid) - 1) % (kLetters.size() / 2);
    while (taken[index]) index = (index + 1) % kLetters.size();
    taken.set(index);
    index_[app.apid] = static_cast<unsigned>(index);
  }
}

std::string AppLetters::draw(Apid apid, std::size_t count) const {
  const unsigned index = index_.at(apid);
  std::string letters(count, kLetters[index]);
  if (!colour_) return letters;
  return fmt::format("\033[30;48;5;{}m{}\033[m", kBackgrounds.at(index % kBackgrounds.size()),
                     letters);
}

Lines party_map(const gang::Snapshot& snapshot, const AppLetters& keys, std::size_t width,
                std::size_t height) {
  const std::size_t room = std::max(width, kMargin + 8) - kMargin;
  const std::vector<PartyRow> parties = party_rows(snapshot);
  for (std::size_t cpus_per_cell = 1;; cpus_per_cell *= 2) {
    const Layout layout = layout_at(snapshot, cpus_per_cell, room);
    Lines lines = draw_map(layout, parties, keys, has_outside_load(snapshot));
    if (lines.size() <= height || layout.bands.size() <= 1) return lines;
  }
}

}  // namespace psched::commands
