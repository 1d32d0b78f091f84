// Mail, through the site's sendmail.
#pragma once

#include <string>
#include <vector>

namespace psched::client {

// It takes the message on its standard input. `addresses` has commas between them. Throws Error if
// there is no sendmail, or for an address that it could take for an option, a file or a command.
std::vector<std::string> mail_command(std::string_view addresses);

}  // namespace psched::client
