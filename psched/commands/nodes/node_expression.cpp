#include "psched/commands/nodes/node_expression.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/table.h"

namespace psched::commands {
namespace {

struct Operator {
  std::string_view token;
  std::string_view meaning;
};

// Where one spelling begins another, the longer comes first.
constexpr std::array<Operator, 22> kOperators{{
    {".eq.", "="},   {".ne.", "!="}, {".le.", "<="}, {".lt.", "<"}, {".ge.", ">="}, {".gt.", ">"},
    {".and.", "&&"}, {".or.", "||"}, {".not.", "!"}, {"==", "="},   {"!=", "!="},   {"<>", "!="},
    {"<=", "<="},    {">=", ">="},   {"&&", "&&"},   {"||", "||"},  {"=", "="},     {"<", "<"},
    {">", ">"},      {"!", "!"},     {"(", "("},     {")", ")"},
}};

const Operator* operator_at(std::string_view text) {
  const auto* found = std::ranges::find_if(kOperators, [text](const Operator& candidate) {
    return same_letters(text.substr(0, candidate.token.size()), candidate.token);
  });
  return found == kOperators.end() ? nullptr : found;
}

// Decimal, or hex for a core mask. SQL reads "010" as ten.
std::uint64_t field_number(const NodeField& field, std::string_view text) {
  const bool hex = same_letters(text.substr(0, 2), "0x");
  const std::string_view digits = text.substr(hex ? 2 : 0);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, hex ? 16 : 10);
  if (error != std::errc() || end != digits.end()) {
    throw UsageError("{} is a whole number{}, and '{}' is not one", field.name,
                     field.name == "availmem" ? " of megabytes" : "", excerpt(text));
  }
  return value;
}

}  // namespace

// Recursive descent, to a bounded depth.
// NOLINTBEGIN(misc-no-recursion)
class NodeExpression::Parser {
 public:
  explicit Parser(std::string_view text) : rest_(trim(text)) {}

  NodeExpression whole() {
    NodeExpression expression = list(Kind::any, 0);
    if (!rest_.empty()) fail(".and. or .or.");
    return expression;
  }

 private:
  static constexpr unsigned kDeepest = 64;

  NodeExpression list(Kind kind, unsigned depth) {
    NodeExpression joint;
    joint.kind_ = kind;
    do {
      joint.operands_.push_back(kind == Kind::any ? list(Kind::all, depth) : factor(depth));
    } while (take(kind == Kind::any ? "||" : "&&"));
    return joint.operands_.size() == 1 ? std::move(joint.operands_.front()) : std::move(joint);
  }

  NodeExpression factor(unsigned depth) {
    if (depth > kDeepest) throw UsageError("the expression nests more than {} deep", kDeepest);
    if (take("!")) {
      NodeExpression negation;
      negation.kind_ = Kind::none;
      negation.operands_.push_back(factor(depth + 1));
      return negation;
    }
    if (!take("(")) return comparison();
    NodeExpression inner = list(Kind::any, depth + 1);
    if (!take(")")) fail("')'");
    return inner;
  }

  NodeExpression comparison() {
    NodeExpression test;
    test.kind_ = Kind::comparison;
    const std::string_view name = word("a field");
    // In "numcores.is.2" the slip is the comparison, not the field.
    const std::size_t dot = name.find('.');
    test.field_ = &node_field(name.substr(0, dot));
    for (const std::string_view relation : {"=", "!=", "<", "<=", ">", ">="}) {
      if (test.relation_.empty() && take(relation)) test.relation_ = relation;
    }
    if (dot != std::string_view::npos) rest_ = name.substr(dot);
    if (dot != std::string_view::npos || test.relation_.empty()) {
      fail(".eq., .ne., .lt., .le., .gt. or .ge.");
    }
    const std::string_view value = word("a value");
    test.value_ = test.field_->is_number() ? FieldValue(field_number(*test.field_, value))
                                           : FieldValue(std::string(value));
    return test;
  }

  bool take(std::string_view meaning) {
    const Operator* found = operator_at(rest_);
    if (found == nullptr || found->meaning != meaning) return false;
    advance(found->token.size());
    return true;
  }

  // Between quotes, or up to a blank or an operator.
  std::string_view word(std::string_view wanted) {
    const std::string_view text = rest_;
    if (text.starts_with('"') || text.starts_with('\'')) {
      const std::size_t close = text.find(text.front(), 1);
      if (close == std::string_view::npos) throw UsageError("a {} is never closed", text.front());
      advance(close + 1);
      return text.substr(1, close - 1);
    }
    std::size_t size = 0;
    while (!trim(text.substr(size, 1)).empty() && operator_at(text.substr(size)) == nullptr) ++size;
    if (size == 0) fail(wanted);
    advance(size);
    return text.substr(0, size);
  }

  void advance(std::size_t size) { rest_ = trim(rest_.substr(size)); }

  [[noreturn]] void fail(std::string_view wanted) const {
    throw UsageError("the expression needs {} {}", wanted,
                     rest_.empty() ? "at its end" : fmt::format("at '{}'", excerpt(rest_)));
  }

  std::string_view rest_;
};

NodeExpression NodeExpression::parse(std::string_view text) { return Parser(text).whole(); }

bool NodeExpression::holds_for(const gang::NodeStatus& node) const {
  const auto holds = [&node](const NodeExpression& operand) { return operand.holds_for(node); };
  if (kind_ == Kind::all) return std::ranges::all_of(operands_, holds);
  if (kind_ == Kind::any) return std::ranges::any_of(operands_, holds);
  if (kind_ == Kind::none) return std::ranges::none_of(operands_, holds);

  const FieldValue actual = field_->of(node);
  const auto order = field_->is_number() ? actual <=> value_
                                         : lowered(to_text(actual)) <=> lowered(to_text(value_));
  if (relation_ == "!=") return std::is_neq(order);
  if (std::is_eq(order)) return relation_.ends_with('=');
  return relation_.starts_with(std::is_lt(order) ? '<' : '>');
}

std::string NodeExpression::text() const {
  if (kind_ == Kind::comparison) {
    return fmt::format("{0}{1}{2}{3}{2}", field_->name, relation_, field_->is_number() ? "" : "'",
                       printable(to_text(value_)));
  }
  if (operands_.empty()) return "TRUE";
  std::vector<std::string> parts;
  for (const NodeExpression& operand : operands_) parts.push_back(operand.text());
  return fmt::format("{}( {} )", kind_ == Kind::none ? "NOT " : "",
                     joined(parts, kind_ == Kind::all ? " AND " : " OR "));
}
// NOLINTEND(misc-no-recursion)

}  // namespace psched::commands
