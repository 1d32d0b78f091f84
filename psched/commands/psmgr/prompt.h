// A line editor with history and completion, on libedit.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace psched::commands {

// libedit's state is global, so there is one of these at a time.
class Prompt {
 public:
  // From the text before the word under the cursor, and that word so far.
  using Completer =
      std::function<std::vector<std::string>(std::string_view before, std::string_view partial)>;

  // The history is kept in ~/.NAME_history.
  Prompt(const std::string& name, Completer completer);
  Prompt(const Prompt&) = delete;
  Prompt& operator=(const Prompt&) = delete;
  ~Prompt();

  // None at the end of input. Ctrl-C gives an empty line.
  std::optional<std::string> read();

 private:
  static char** complete(const char* partial, int start, int end);
  static char* next_match(const char* partial, int index);

  std::string label_;
  std::string history_file_;
  Completer completer_;
  std::vector<std::string> matches_;
};

}  // namespace psched::commands
