#pragma once

#include <array>
#include <string>

#include "modelled_data.hpp"
#include "mpi/collectives.hpp"

namespace allfold::testing {

/// The world, the world in another order, and two halves of it.
class Communicators {
 public:
  Communicators();
  Communicators(const Communicators&) = delete;
  Communicators& operator=(const Communicators&) = delete;
  ~Communicators();

  [[nodiscard]] MPI_Comm pick(std::uint64_t seed) const { return all_.at(seed % all_.size()); }

 private:
  std::array<MPI_Comm, 4> all_{MPI_COMM_WORLD, MPI_COMM_WORLD};
};

/// A mover of the drop-in. The program's own call is never made, as the MPI gets plain bytes.
mpi::Reason move_as_drop_in(const mpi::MoveArguments& arguments, MPI_Comm comm);

/// A buffer, and what it must hold after the call.
struct ExpectedBuffer {
  ExpectedBuffer(const ModelledType& type, std::size_t count, std::byte guard)
      : actual{type, count, guard}, expected{type, count, guard} {}

  /// Items that are there before the call.
  void fill(std::span<const std::byte> packed, std::size_t first = 0) const {
    actual.put(packed, first);
    expected.put(packed, first);
  }

  ModelledBuffer actual;
  ModelledBuffer expected;
};

/// What the two kinds of random call share. All ranks of `comm` make one from the same seed.
class ModelledCall {
 public:
  [[nodiscard]] std::string description() const;
  /// Whether both buffers hold what they must, holes included.
  [[nodiscard]] bool is_right() const;
  [[nodiscard]] std::vector<const ModelledBuffer*> buffers() const;

 protected:
  ModelledCall(std::uint64_t seed, MPI_Comm comm, Collective first, Collective last);

  /// Draws a count for each rank, of up to 2^`size_bits` bytes.
  void draw_counts(std::size_t item_size, int size_bits);

  std::uint64_t seed_;
  int rank_ = 0;
  int ranks_ = 0;
  Random shared_;
  Random own_;
  Collective kind_;
  int root_ = 0;
  bool in_place_;
  bool varies_ = false;
  std::vector<int> counts_;
  std::optional<ExpectedBuffer> send_;
  std::optional<ExpectedBuffer> receive_;
};

/// A random reduction. Insignificant buffers are null.
class ModelledFold : public ModelledCall {
 public:
  ModelledFold(std::uint64_t seed, MPI_Comm comm, int size_bits = 18);

  [[nodiscard]] mpi::ReductionArguments arguments() const;

 private:
  ModelledReduction reduction_{shared_, own_};
};

/// A random mover, whose two types lay one signature out differently. Insignificant arguments are
/// null or negative.
class ModelledMove : public ModelledCall {
 public:
  ModelledMove(std::uint64_t seed, MPI_Comm comm);

  [[nodiscard]] mpi::MoveArguments arguments() const;

 private:
  [[nodiscard]] Packed block(int rank) const;
  /// Places the blocks, for a `v` form in any order and with gaps. Gives the number of items.
  std::size_t draw_displacements();

  std::optional<ModelledType> send_type_;
  std::optional<ModelledType> receive_type_;
  std::vector<int> displacements_;
};

}  // namespace allfold::testing
