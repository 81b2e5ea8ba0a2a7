#pragma once

#include "schedule/checker.hpp"

namespace allfold::schedule {

class FlawFound : public std::runtime_error {
 public:
  FlawFound(Flaw found, const std::string& text) : std::runtime_error{text}, flaw{found} {}

  Flaw flaw;
};

/// A fold of one chunk over a run of ranks, which may wrap around. Only runs that touch can be
/// joined, so no rank is ever in a term twice.
struct Term {
  int chunk = -1;
  Range ranks;
  std::uint64_t expression = 0;  ///< A hash of the tree of operations.
};

/// The memory of one rank, with terms in place of data. It throws `FlawFound` on any misuse.
class SymbolicRank {
 public:
  SymbolicRank(const Claim& claim, const NodeMap& map, int rank, const Participant& participant);

  /// What lies at `place`, for the step's chunk number `index`.
  Term read(Place place, Range chunks, int index);
  void write(Place place, Range chunks, int index, const Term& term);
  [[nodiscard]] Term combine(const Term& left, const Term& right) const;

  /// Whether the chunks lie side by side and in wire form.
  [[nodiscard]] bool is_wire(Place place, Range chunks) const;
  void require_wire(Place place, Range chunks) const;

  /// A transfer holds its memory from its start until it is awaited.
  void hold(const Step& transfer);
  void release(const Step& transfer);
  /// Moves the data of a matched pair, which both hold their memory.
  void deliver(const Step& receive, SymbolicRank& sender, const Step& send);

  /// Checks the output, and gives a hash of all its expressions.
  std::uint64_t verify_result();

  [[noreturn]] void reject(Flaw flaw, const std::string& what) const;

 private:
  struct Cell {
    Term term;
    int senders = 0;
    bool is_arriving = false;
  };

  Cell& cell(Place place, Range chunks, int index);
  [[nodiscard]] int position(int rank) const;
  [[nodiscard]] bool has_input(int chunk) const;
  /// The ranks whose fold belongs in this chunk of the output; none if it is not ours to write.
  [[nodiscard]] Range wanted(int chunk) const;

  const Claim& claim_;
  const NodeMap& map_;
  int rank_;
  Access access_;
  std::vector<Cell> input_;
  std::vector<Cell> output_;
  std::vector<Cell> slots_;
};

}  // namespace allfold::schedule
