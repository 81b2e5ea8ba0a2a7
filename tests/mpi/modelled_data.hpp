#pragma once

#include <mpi.h>

#include <optional>
#include <vector>

#include "allfold/handles.hpp"
#include "support/guarded_memory.hpp"
#include "support/random_layout.hpp"

namespace allfold::testing {

using Packed = std::vector<std::byte>;

/// A random MPI datatype whose type map the test knows without asking Allfold or MPI.
class ModelledType {
 public:
  /// The type signature depends on `shared` alone. With `own`, a rank may lay it out its own way.
  ModelledType(Random& shared, Random& own, std::span<const Element> elements);
  /// One element. The handle is null if MPI has no such type.
  explicit ModelledType(Element element);
  ModelledType(const ModelledType&) = delete;
  ModelledType& operator=(const ModelledType&) = delete;
  ~ModelledType();

  [[nodiscard]] MPI_Datatype handle() const { return handle_; }
  [[nodiscard]] std::span<const TypeMapEntry> entries() const { return entries_; }
  [[nodiscard]] std::int64_t extent() const { return extent_; }
  /// Where each payload byte of the first item lies.
  [[nodiscard]] std::span<const std::int64_t> offsets() const { return offsets_; }
  [[nodiscard]] std::size_t size() const { return offsets_.size(); }

 private:
  std::vector<TypeMapEntry> entries_;
  std::vector<std::int64_t> offsets_;
  std::int64_t extent_;
  MPI_Datatype handle_;
  bool is_derived_;
};

/// Room for `count` items that ends at a guard page, with a guard byte in every hole.
class ModelledBuffer {
 public:
  ModelledBuffer(const ModelledType& type, std::size_t count, std::byte guard);

  [[nodiscard]] std::byte* base() const { return base_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return memory_->bytes(); }
  /// Stores packed items, from item `first` on.
  void put(std::span<const std::byte> packed, std::size_t first = 0) const;
  [[nodiscard]] Packed get(std::size_t first, std::size_t count) const;
  /// Whether the items and all holes are the same.
  [[nodiscard]] bool operator==(const ModelledBuffer& other) const;

 private:
  const ModelledType& type_;
  std::optional<GuardedMemory> memory_;
  std::byte* base_ = nullptr;
};

/// A random op with a type that it takes, inputs whose results are exact, and a plain reference.
class ModelledReduction {
 public:
  ModelledReduction(Random& shared, Random& own);
  ModelledReduction(const ModelledReduction&) = delete;
  ModelledReduction& operator=(const ModelledReduction&) = delete;
  ~ModelledReduction();

  [[nodiscard]] const ModelledType& type() const { return *type_; }
  [[nodiscard]] MPI_Op op() const { return op_; }

  /// The inputs of ranks `first` to `last`, folded in rank order: `count` items from item `start`
  /// on.
  [[nodiscard]] Packed fold(int first, int last, std::size_t start, std::size_t count) const;
  [[nodiscard]] Packed input(int rank, std::size_t count) const {
    return fold(rank, rank, 0, count);
  }

 private:
  enum class Kind { sum, max, bit_xor, minloc, user_sum, user_composition };

  static void apply(void* in, void* inout, int* count, MPI_Datatype* type);
  [[nodiscard]] std::byte combine_bytes(std::byte left, std::byte right) const;
  void append_element(Packed& packed, Element element, int first, int last,
                      std::size_t position) const;

  Kind kind_;
  std::uint64_t seed_;
  std::optional<ModelledType> type_;
  MPI_Op op_ = MPI_OP_NULL;
};

}  // namespace allfold::testing
