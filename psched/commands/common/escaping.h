// Users choose names, commands and reasons. These keep them text in each kind of output.
#pragma once

#include <string>
#include <string_view>

namespace psched::commands {

// Quoted as RFC 4180 has it, if it needs to be. For text of our own making.
std::string csv_cell(const std::string& text);
// A cell that no spreadsheet takes for a formula.
std::string csv_text(std::string_view raw);
// For the content of an element of SVG or HTML; not for an attribute.
std::string markup_text(std::string_view raw);

}  // namespace psched::commands
