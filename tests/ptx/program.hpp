#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

/// An interpreter for the PTX that nvcc gives. It is a test tool, and what it counts is no speed.
namespace allfold::ptx {

/// Something that a GPU would refuse, or whose result CUDA leaves undefined.
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

inline constexpr unsigned warp_size = 32;
/// A bit for each lane of a warp.
using Lanes = std::uint32_t;
/// One register of a warp. Whoever reads it drops the bits beyond its type.
using Row = std::array<std::uint64_t, warp_size>;

struct Type {
  char kind;  ///< As in PTX: 'b', 'u', 's' or 'f'; 'h' for bfloat16, and 'p' for a predicate.
  unsigned bits;
};

/// Sets all lanes of `result` from up to four operands.
using Compute = void (*)(Row& result, const Row* const* operands);

/// For an opcode without its types, such as "mul.wide". Null if there is no such instruction.
Compute compute_for(std::string_view stem, const std::vector<Type>& types);

/// "setp" takes the outcomes that make it true as a third operand.
enum Outcome : std::uint8_t { less = 1, equal = 2, greater = 4, unordered = 8 };

enum class Space : std::uint8_t { generic, global, shared, local, param };
/// Where a space lies among generic addresses.
constexpr std::uint64_t window_of(Space space) {
  return space <= Space::global ? 0 : std::uint64_t{static_cast<std::uint8_t>(space)} << 56;
}

enum class Action : std::uint8_t {
  compute,
  pack,
  unpack,
  load,
  store,
  atomic,
  branch,
  exit,
  nothing,
  active_mask,
  block_barrier,
  block_or,
  // These wait for the lanes of a mask, which is their last operand.
  warp_barrier,
  ballot,
  vote_any,
  vote_all,
  shuffle_up,
  shuffle_down,
  shuffle_butterfly,
  shuffle_index,
};

struct Instruction {
  static constexpr int none = -1;

  Action action{};
  Space space{};
  bool negates_guard = false;
  Type type{};
  int guard = none;
  Compute compute = nullptr;
  std::vector<int> results;
  std::vector<int> operands;  ///< An address comes first.
  std::int64_t offset = 0;    ///< From that address, or the target of a branch.
  std::string text;
};

/// These are a kernel's first registers.
inline constexpr std::array<std::string_view, 13> special_registers{
    "%tid.x",       "%tid.y",       "%ntid.x",     "%ntid.y", "%ctaid.x",
    "%ctaid.y",     "%nctaid.x",    "%nctaid.y",   "%laneid", "%lanemask_lt",
    "%lanemask_le", "%lanemask_gt", "%lanemask_ge"};

struct Kernel {
  struct Variable {
    std::size_t offset;
    std::size_t size;
  };

  std::string name;
  std::vector<Instruction> code;
  int registers = special_registers.size();
  std::vector<std::pair<int, std::uint64_t>> constants;  ///< Registers that nothing writes.
  std::vector<Variable> parameters;
  std::size_t parameter_size = 0;
  std::size_t shared_size = 0;  ///< Dynamic shared memory follows.
  std::size_t local_size = 0;
};

/// Throws a `Fault` at anything in the kernel that the interpreter does not know.
Kernel parse_kernel(std::string_view module, std::string_view name);

}  // namespace allfold::ptx
