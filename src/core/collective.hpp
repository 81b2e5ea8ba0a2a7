#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/function.hpp"

namespace allfold {

/// The forms with equal and with varying shares count as one.
enum class Collective : std::uint8_t {
  allreduce,
  reduce,
  reduce_scatter,
  scan,
  exscan,
  bcast,
  gather,
  scatter,
  allgather,
  alltoall,
  barrier,
};

enum class Timing : std::uint8_t { blocking, nonblocking, persistent };

/// The ranks on which a buffer counts. Where there is no root, rank 0 stands for it.
enum class Holders : std::uint8_t { none, root, others, all };

struct BufferTraits {
  Holders holders;
  bool is_divided = false;  ///< Into a share for each rank.

  [[nodiscard]] constexpr bool counts(bool is_root) const {
    return holders == Holders::all || holders == (is_root ? Holders::root : Holders::others);
  }
  [[nodiscard]] constexpr bool has_shares(bool is_root) const {
    return is_divided && counts(is_root);
  }
};

struct CollectiveTraits {
  std::string_view name;
  Function function;
  Function varying_function;
  bool reduces;
  bool has_root;
  BufferTraits send;
  BufferTraits receive;
};

/// One row for each `Collective`, in its order.
inline constexpr auto collective_table = [] {
  using enum Function;
  using enum Holders;
  constexpr bool shares = true;
  // clang-format off
  return std::to_array<CollectiveTraits>({
      // name            function              varying         reduces  root   send            receive
      {"allreduce",      allreduce,            allreduce,      true,   false, {all},          {all}},
      {"reduce",         reduce,               reduce,         true,   true,  {all},          {root}},
      {"reduce_scatter", reduce_scatter_block, reduce_scatter, true,   false, {all, shares},  {all}},
      {"scan",           scan,                 scan,           true,   false, {all},          {all}},
      {"exscan",         exscan,               exscan,         true,   false, {all},          {others}},
      {"bcast",          bcast,                bcast,          false,  true,  {root},         {others}},
      {"gather",         gather,               gatherv,        false,  true,  {all},          {root, shares}},
      {"scatter",        scatter,              scatterv,       false,  true,  {root, shares}, {all}},
      {"allgather",      allgather,            allgatherv,     false,  false, {all},          {all, shares}},
      {"alltoall",       alltoall,             alltoallv,      false,  false, {all, shares},  {all, shares}},
      {"barrier",        barrier,              barrier,        false,  false, {none},         {none}},
  });
  // clang-format on
}();

constexpr const CollectiveTraits& traits_of(Collective kind) {
  return collective_table[static_cast<std::size_t>(kind)];
}

constexpr bool only_moves(Collective kind) { return !traits_of(kind).reduces; }
constexpr bool has_root(Collective kind) { return traits_of(kind).has_root; }
constexpr bool has_shares(Collective kind) {
  return traits_of(kind).send.is_divided || traits_of(kind).receive.is_divided;
}
constexpr bool is_scan(Collective kind) {
  return kind == Collective::scan || kind == Collective::exscan;
}

/// Whether only the two ends of a share know its size.
constexpr bool has_private_sizes(Collective kind, bool shares_vary) {
  return shares_vary && (has_root(kind) || kind == Collective::alltoall);
}

constexpr Function function_for(Collective kind, bool shares_vary,
                                Timing timing = Timing::blocking) {
  const Function blocking =
      shares_vary ? traits_of(kind).varying_function : traits_of(kind).function;
  return static_cast<Function>(static_cast<int>(blocking) +
                               static_cast<int>(timing) * static_cast<int>(Function::iallreduce));
}

}  // namespace allfold
