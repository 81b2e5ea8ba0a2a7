#pragma once

#include <algorithm>
#include <vector>

#include "graph/host/words.hpp"

namespace allfold::graph {

/// Gives each edge that a subgraph keeps its new position, in a byte for each edge, which stays in
/// the cache.
class Renumbering {
 public:
  Renumbering(const std::uint8_t* is_kept, std::size_t edges)
      : offsets_{Count{edges}}, bases_{Count{edges / stretch + 1}} {
    for (std::size_t first = 0; first < edges; first += stretch) {
      std::uint8_t* offsets = &offsets_[first];
      const std::size_t length = std::min(stretch, edges - first);
      unsigned offset = 0;
      for (std::size_t at = 0; at < length; ++at) {
        const unsigned keeps = is_kept[first + at] != 0 ? 1 : 0;
        offsets[at] = static_cast<std::uint8_t>(2 * offset + keeps);
        offset += keeps;
      }
      bases_[first / stretch] = kept_;
      kept_ += offset;
    }
  }

  [[nodiscard]] std::size_t kept() const { return kept_; }
  /// 1 or 0.
  [[nodiscard]] std::size_t keeps(std::size_t edge) const { return offsets_[edge] % 2; }
  std::uint64_t operator[](std::size_t edge) const {
    return bases_[edge / stretch] + offsets_[edge] / 2;
  }

 private:
  static constexpr std::size_t stretch = 128;

  Array<std::uint8_t> offsets_;
  Array<std::uint64_t> bases_;
  std::size_t kept_ = 0;
};

/// The edges of each node together, in the caller's order within a node.
struct Order {
  /// Kernels prefetch this many links ahead, so as many valid ones follow the last.
  static constexpr std::size_t lookahead = 8;

  Order() = default;
  Order(std::size_t node_count, std::size_t edges, bool is_wide)
      : nodes{node_count},
        starts{Count{nodes} + Count{2}},
        links{Count{edges} + Count{lookahead}, is_wide},
        positions{Count{edges} + Count{1}, is_wide} {}

  /// A counting sort.
  template <class Word, class Node, class Link>
  void sort(std::size_t edges, Node node_of, Link link_of) {
    // Shifted by one, these are cursors, and each ends up as the start of the next node.
    std::uint64_t* const cursors = starts.data() + 1;
    std::fill_n(starts.data(), nodes + 2, 0);
    for (std::size_t edge = 0; edge < edges; ++edge) ++cursors[node_of(edge) + 1];
    for (std::size_t node = 0; node < nodes; ++node) cursors[node + 1] += cursors[node];
    Word* const to_links = links.as<Word>();
    Word* const to_positions = positions.as<Word>();
    for (std::size_t edge = 0; edge < edges; ++edge) {
      const std::uint64_t coming = cursors[node_of(std::min(edge + 24, edges - 1))];
      __builtin_prefetch(to_links + coming, 1);
      __builtin_prefetch(to_positions + coming, 1);
      const std::uint64_t place = cursors[node_of(edge)]++;
      to_links[place] = static_cast<Word>(link_of(edge));
      to_positions[place] = static_cast<Word>(edge);
    }
    std::fill_n(to_links + edges, lookahead, 0);
  }

  /// Gives what `sort` would. An edge that is dropped is written too, and then overwritten.
  template <class Word>
  void filter(const Order& whole, const Renumbering& numbers) {
    Word* const to_links = links.as<Word>();
    Word* const to_positions = positions.as<Word>();
    const Word* const from_links = whole.links.as<Word>();
    const Word* const from_positions = whole.positions.as<Word>();
    std::size_t kept = starts[0] = 0;
    for (std::size_t node = 0, edge = 0; node < nodes; starts[++node] = kept) {
      for (const std::size_t end = whole.starts[node + 1]; edge < end; ++edge) {
        const Word position = from_positions[edge];
        to_links[kept] = from_links[edge];
        to_positions[kept] = static_cast<Word>(numbers[position]);
        kept += numbers.keeps(position);
      }
    }
    std::fill_n(to_links + kept, lookahead, 0);
  }

  /// A node costs about as much as two edges.
  void cut_into_blocks(std::size_t cost) {
    blocks.assign(1, 0);
    for (std::size_t end = 1; end <= nodes; ++end) {
      const std::size_t first = blocks.back();
      if (starts[end] - starts[first] + 2 * (end - first) >= cost || end == nodes)
        blocks.push_back(end);
    }
  }

  std::size_t nodes = 0;
  Array<std::uint64_t> starts;  ///< Of each node's edges, and then the end.
  Words links;                  ///< The node at the other end, and the relation.
  Words positions;              ///< In the caller's order.
  /// Nodes that bound blocks of about equal work. They depend on the graph alone, so that sums
  /// over blocks do not depend on the thread count.
  std::vector<std::uint64_t> blocks;
};

}  // namespace allfold::graph
