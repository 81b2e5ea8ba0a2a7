// Compresses and passes messages, with no header of MPI's.
#include <allfold/compress.hpp>
#include <allfold/graph.hpp>
#include <allfold/version.hpp>
#include <array>
#include <cmath>
#include <cstdio>

namespace {

bool compresses_within_the_bound() {
  std::array<float, 1000> field{};
  for (std::size_t i = 0; i < field.size(); ++i) field[i] = std::sin(static_cast<float>(i) / 99);
  std::array<std::byte, 2 * sizeof field> packed{};
  const std::size_t size = allfold::compress(std::span{field}, packed, {.error_bound = 1e-2});
  std::array<float, 1000> restored{};
  allfold::decompress(packed, std::span{restored});
  for (std::size_t i = 0; i < field.size(); ++i) {
    if (!(std::abs(restored[i] - field[i]) <= 1e-2)) return false;
  }
  return size < sizeof field / 2;
}

bool passes_messages() {
  namespace graph = allfold::graph;
  const std::array rows{1, 1};
  const std::array columns{0, 1};
  const std::array types{0, 0};
  const std::array relation{10.0};
  const std::array input{2.0, 3.0};
  std::array out{-1.0, -1.0};
  const graph::Plan plan{{graph::indices(std::span{rows}), graph::indices(std::span{columns}),
                          graph::indices(std::span{types})},
                         {.rows = 2, .columns = 2, .relations = 1}};
  graph::rspmm(plan,
               {.relation = graph::matrix(std::span{relation}, 1, 1),
                .input = graph::matrix(std::span{input}, 2, 1)},
               graph::Sum::add, graph::matrix(std::span{out}, 2, 1));
  return out == std::array{0.0, 50.0};
}

bool throws_its_own_type() {
  try {
    allfold::inspect({});
  } catch (const allfold::Error&) {
    return true;
  }
  return false;
}

}  // namespace

int main() {
  if (compresses_within_the_bound() && passes_messages() && throws_its_own_type() &&
      !allfold::version().empty()) {
    return 0;
  }
  std::fputs("serial: a wrong result\n", stderr);
  return 1;
}
