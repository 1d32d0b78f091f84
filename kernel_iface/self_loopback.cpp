#include "kernel_iface/self_loopback.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdlib>

#include "config/text.h"

namespace psched::kernel {
namespace {

sockaddr* any_family(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

// One look-up in the kernel's table of connections. It needs the tcp_diag module.
std::optional<uid_t> owner_by_sock_diag(const sockaddr_in& from, const sockaddr_in& to) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{};
  request.header = {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST};
  request.body = {.sdiag_family = AF_INET, .sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U};
  request.body.id = {.idiag_sport = from.sin_port,
                     .idiag_dport = to.sin_port,
                     .idiag_src = {from.sin_addr.s_addr},
                     .idiag_dst = {to.sin_addr.s_addr},
                     .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  const Descriptor netlink(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!netlink || send(netlink.get(), &request, sizeof request, 0) < 0 ||
      recv(netlink.get(), &reply, sizeof reply, 0) != sizeof reply ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  // The kernel shows a closed socket as root's.
  if (reply.body.idiag_state != TCP_ESTABLISHED) return std::nullopt;
  return reply.body.idiag_uid;
}

// Reads the whole table, which is slow on a large machine.
std::optional<uid_t> owner_by_proc(const sockaddr_in& from, const sockaddr_in& to) {
  const std::string table = try_read_file("/proc/self/net/tcp").value_or("");
  const std::size_t row = table.find(
      fmt::format(": {:08X}:{:04X} {:08X}:{:04X} {:02X} ", from.sin_addr.s_addr,
                  ntohs(from.sin_port), to.sin_addr.s_addr, ntohs(to.sin_port), +TCP_ESTABLISHED));
  if (row == std::string::npos) return std::nullopt;
  constexpr std::size_t kUidColumn = 7;
  const std::string line = table.substr(row, table.find('\n', row) - row);
  const std::vector<std::string_view> columns = split_blanks(line);
  if (columns.size() <= kUidColumn) return std::nullopt;
  return static_cast<uid_t>(std::strtoul(columns[kUidColumn].data(), nullptr, 10));
}

}  // namespace

LoopbackListener LoopbackListener::open() {
  Descriptor listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  if (!listener || bind(listener.get(), any_family(address), size) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), any_family(address), &size) != 0) {
    return {};
  }
  return {std::move(listener), ntohs(address.sin_port)};
}

std::optional<uid_t> loopback_peer(int connection) {
  sockaddr_in ours{};
  sockaddr_in theirs{};
  socklen_t size = sizeof ours;
  if (getsockname(connection, any_family(ours), &size) != 0 || ours.sin_family != AF_INET ||
      getpeername(connection, any_family(theirs), &size) != 0) {
    return std::nullopt;
  }
  const std::optional<uid_t> owner = owner_by_sock_diag(theirs, ours);
  return owner ? owner : owner_by_proc(theirs, ours);
}

}  // namespace psched::kernel
