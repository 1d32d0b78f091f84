#include "psched/client/mail.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::client {
namespace {

std::string find_sendmail() {
  const char* path = std::getenv("PATH");
  const std::string folders = std::string(path != nullptr ? path : "") + ":/usr/sbin:/usr/lib";
  for (const std::string_view folder : split(folders, ':')) {
    std::string program = std::string(folder) + "/sendmail";
    if (folder.starts_with('/') && access(program.c_str(), X_OK) == 0) return program;
  }
  throw Error("no mail can be sent, since this machine has no sendmail");
}

bool is_address(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("@.+-_='%").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return !text.empty() && !text.starts_with('-') && std::ranges::all_of(text, is_plain);
}

}  // namespace

std::vector<std::string> mail_command(std::string_view addresses) {
  std::vector<std::string> words{find_sendmail(), "-oi", "--"};
  for (const std::string_view address : split(addresses, ',')) {
    if (!is_address(trim(address)))
      throw Error("'{}' is not a mail address, such as ann@example.org", excerpt(address));
    words.emplace_back(trim(address));
  }
  return words;
}

}  // namespace psched::client
