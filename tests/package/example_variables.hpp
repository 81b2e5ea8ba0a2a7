#pragma once

#include <allfold/allfold.hpp>
#include <cstdint>
#include <limits>
#include <vector>

/// What the manual's C++ examples use without declaring it. Each example gets a fresh set.
struct ExampleVariables {
  using Floats = std::vector<float>;
  using Bytes = std::vector<std::byte>;
  using Best = allfold::Loc<double, std::int64_t>;

  struct Matrix {
    double scale = 2;
    Matrix operator*(Matrix other) const { return {scale * other.scale}; }
  };

  static constexpr std::size_t nodes = 8, relations = 8, width = 8, count = nodes * width;

  static Floats ones() { return Floats(count, 1); }

  static Bytes operand() {
    const Floats values = ones();
    Bytes packed(allfold::max_compressed_size<float>(count));
    allfold::compress(std::span{values}, packed, {.error_bound = 1e-3, .operands = 2});
    return packed;
  }

  static void use(std::span<const Best> /*items*/) {}

  allfold::Communicator world{MPI_COMM_WORLD};
  Floats data = ones(), field = ones(), forces = ones(), gradients = ones(), input = ones(),
         local_energies = ones(), out = ones(), output = ones(), part = ones(), relation = ones(),
         sea = ones(), total = ones(), storage = ones();
  Bytes left = operand(), right = operand();
  std::vector<Best> best{{1, 0}}, offers{{1, 0}};
  std::vector<Matrix> transforms{Matrix{}};
  std::vector<int> rows{0, 1}, columns{2, 3}, types{4, 5};
  Best no_match{std::numeric_limits<double>::infinity(), -1};
  int owner = 0, first = 0;
  float* matrix = storage.data();
  MPI_Datatype column_type = MPI_FLOAT;
  float* device_gradients = storage.data();  // Host memory stands in.
  CUstream_st* stream = nullptr;
};
