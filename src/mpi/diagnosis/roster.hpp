#pragma once

#include <span>
#include <string>

namespace allfold::mpi::diagnosis {

/// Numbers all processes of a communicator, and names them in messages. The two groups of an
/// intercommunicator follow each other.
class Roster {
 public:
  /// The processes from number `first` on.
  struct Group {
    int first = 0;
    int size = 0;
  };

  /// `remote` is empty in an intracommunicator.
  Roster(int rank, Group local, Group remote) : rank_{rank}, local_{local}, remote_{remote} {}
  Roster(int rank, int size) : Roster{rank, {0, size}, {}} {}

  [[nodiscard]] int self() const { return local_.first + rank_; }
  [[nodiscard]] int size() const { return local_.size + remote_.size; }
  [[nodiscard]] Group local() const { return local_; }
  /// The group that data goes to and comes from.
  [[nodiscard]] Group peers() const { return remote_.size == 0 ? local_ : remote_; }

  /// "ranks 0-2, 5", for ascending numbers. Every process gives the same words.
  [[nodiscard]] std::string name(std::span<const int> processes) const;
  [[nodiscard]] std::string name(int process) const { return name({&process, 1}); }

 private:
  int rank_;
  Group local_;
  Group remote_;
};

}  // namespace allfold::mpi::diagnosis
