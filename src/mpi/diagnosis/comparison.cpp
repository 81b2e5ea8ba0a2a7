#include "mpi/diagnosis/comparison.hpp"

#include <algorithm>
#include <climits>

#include "core/op.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi::diagnosis {
namespace {

using Arithmetic = Statement::Arithmetic;

/// Throws unless all processes that have a `value` have the same one. The message lists who has
/// what.
template <class Value, class Describe>
void require_same(std::span<const Statement> statements, const Roster& roster, ErrorCode code,
                  const char* what, const Value& value, const Describe& describe) {
  constexpr std::size_t most_listed = 6;
  std::vector<std::vector<int>> camps;
  for (int process = 0; process < roster.size(); ++process) {
    const auto own = value(statements[process]);
    if (!own) continue;
    const auto camp = std::ranges::find(
        camps, own, [&](const std::vector<int>& members) { return value(statements[members[0]]); });
    if (camp != camps.end()) {
      camp->push_back(process);
    } else if (camps.size() <= most_listed) {
      camps.push_back({process});
    }
  }
  if (camps.size() <= 1) return;
  std::string list;
  for (const std::vector<int>& camp : std::span{camps}.first(std::min(camps.size(), most_listed))) {
    list += fmt::format("{}{} on {}", list.empty() ? "" : "; ", describe(statements[camp[0]]),
                        roster.name(camp));
  }
  fail(code, "ranks differ in {}: {}{}", what, list,
       camps.size() > most_listed ? "; and more" : "");
}

template <class Value, class Describe>
void require_same_arithmetic(std::span<const Statement> statements, const Roster& roster,
                             ErrorCode code, const char* what, const Value& value,
                             const Describe& describe) {
  require_same(
      statements, roster, code, what,
      [&](const Statement& one) {
        return one.arithmetic ? std::optional{value(*one.arithmetic)} : std::nullopt;
      },
      [&](const Statement& one) -> std::string {
        return one.arithmetic ? describe(*one.arithmetic) : "";
      });
}

void require_one_root(std::span<const Statement> statements, const Roster& roster) {
  require_same(
      statements, roster, ErrorCode::invalid_root, "the root",
      [](const Statement& one) { return one.root == -1 ? std::nullopt : one.root; },
      [&](const Statement& one) { return roster.name(one.root.value_or(0)); });
  const std::optional<int> root = std::ranges::max(statements, {}, &Statement::root).root;
  if (!root) return;
  if (*root == -1) fail(ErrorCode::invalid_root, "every rank passes MPI_PROC_NULL as the root");
  // Exactly the other ranks of the root's group stay out.
  const auto is_local = [&](int process) {
    return process >= roster.local().first && process < roster.local().first + roster.local().size;
  };
  for (int process = 0; process < roster.size(); ++process) {
    if (statements[process].root == -1 &&
        (process == *root || is_local(process) != is_local(*root))) {
      fail(ErrorCode::invalid_root, "{} passes MPI_PROC_NULL as the root, but the root is {}",
           roster.name(process), roster.name(*root));
    }
  }
}

std::string describe_op(const Arithmetic& one) {
  if (one.averages) return "avg";
  if (one.builtin) return std::string{name_of(Op{*one.builtin})};
  return one.commutes ? "a user op that commutes" : "a user op that does not commute";
}

std::string describe_operand(const Arithmetic& one) { return one.operand.description(); }

}  // namespace

std::optional<Error> first_complaint(MPI_Comm everyone, const std::optional<Error>& own) {
  int self = 0;
  check(PMPI_Comm_rank(everyone, &self));
  int first = own ? self : INT_MAX;
  check(PMPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, everyone));
  if (first == INT_MAX) return std::nullopt;
  struct {
    ErrorCode code;
    std::array<char, 1020> text;
  } note{};
  if (own) {
    note.code = own->code();
    std::string_view{own->what()}.copy(note.text.data(), note.text.size() - 1);
  }
  check(PMPI_Bcast(&note, sizeof note, MPI_BYTE, first, everyone));
  return Error{note.code, note.text.data()};
}

std::vector<Statement> exchange(MPI_Comm everyone, const Statement& own, const Roster& roster) {
  static_assert(std::is_trivially_copyable_v<Statement>);
  std::vector<Statement> statements(roster.size());
  check(PMPI_Allgather(&own, sizeof own, MPI_BYTE, statements.data(), sizeof own, MPI_BYTE,
                       everyone));
  return statements;
}

void exchange_offers(MPI_Comm everyone, const Testimony& own, std::span<Statement> statements) {
  std::vector<Content> offers(statements.size());
  std::ranges::copy(own.offered, offers.begin() + own.first_expected);
  check(
      PMPI_Alltoall(MPI_IN_PLACE, 0, MPI_BYTE, offers.data(), sizeof(Content), MPI_BYTE, everyone));
  for (std::size_t process = 0; process < offers.size(); ++process)
    statements[process].share = offers[process];
}

void require_one_call(std::span<const Statement> statements, const Roster& roster) {
  require_same(
      statements, roster, ErrorCode::mismatch, "the function",
      [](const Statement& one) { return std::optional{one.function}; },
      [](const Statement& one) { return name_of(one.function); });
  require_one_root(statements, roster);
  require_same(
      statements, roster, ErrorCode::mismatch, "the options",
      [](const Statement& one) { return std::optional{one.tolerance.description()}; },
      [](const Statement& one) { return one.tolerance.description(); });
  require_same_arithmetic(
      statements, roster, ErrorCode::invalid_op, "the op",
      [](const Arithmetic& one) { return std::tuple{one.builtin, one.commutes, one.averages}; },
      describe_op);
  require_same_arithmetic(
      statements, roster, ErrorCode::mismatch, "the options",
      [](const Arithmetic& one) { return one.reproducible; },
      [](const Arithmetic& one) { return one.reproducible ? "reproducible" : "not reproducible"; });

  // Unequal amounts of one element are a fault of the count, and anything else is one of the type.
  std::optional<Element> element;
  bool is_one_element = true;
  for (const Statement& one : statements) {
    if (!one.arithmetic) continue;
    is_one_element &=
        one.arithmetic->operand.element == element.value_or(one.arithmetic->operand.element);
    element = one.arithmetic->operand.element;
  }
  if (is_one_element) {
    require_same_arithmetic(
        statements, roster, ErrorCode::invalid_count, "the count",
        [](const Arithmetic& one) { return one.operand.size; }, describe_operand);
  }
  require_same_arithmetic(
      statements, roster, ErrorCode::invalid_type, "the type signature",
      [](const Arithmetic& one) { return one.operand.signature; }, describe_operand);
  require_same_arithmetic(
      statements, roster, ErrorCode::invalid_type, "the items that the op combines",
      [](const Arithmetic& one) { return one.operand.size.is_zero() ? Bytes{} : one.unit_size; },
      [](const Arithmetic& one) { return fmt::format("{} bytes", one.unit_size.value()); });
}

std::optional<Error> compare_shares(const Testimony& own, std::span<const Statement> statements,
                                    const Roster& roster) {
  std::optional<Error> complaint;
  std::vector<int> others;
  int process = own.first_expected;
  for (const Content& expected : own.expected) {
    const Content found = statements[process].share.value_or(expected);
    if (!found.matches(expected) && complaint) others.push_back(process);
    if (!found.matches(expected) && !complaint) {
      const bool is_count =
          found.size != expected.size && (found.element == expected.element ||
                                          found.matches_any_type || expected.matches_any_type);
      complaint.emplace(
          is_count ? ErrorCode::invalid_count : ErrorCode::invalid_type,
          fmt::format("ranks differ in the {}: {} has {}, where {} expects {}",
                      is_count ? "count" : "type signature", roster.name(process),
                      found.description(), roster.name(roster.self()), expected.description()));
    }
    ++process;
  }
  if (!complaint || others.empty()) return complaint;
  return Error{complaint->code(), fmt::format("{}; it also disagrees with {}", complaint->what(),
                                              roster.name(others))};
}

}  // namespace allfold::mpi::diagnosis
