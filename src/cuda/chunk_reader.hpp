#pragma once

#include "cuda/chunk_cells.hpp"

namespace allfold::cuda {

/// Brings one operand's chunk into the cells. Unless `op` is no_op, it is combined with what is
/// there.
template <class T, class Team>
struct ChunkReader {
  Team team;
  ChunkCells& cells;
  const codec::Quantiser& quantiser;
  unsigned count;
  BuiltinOp op;

  /// Checks a chunk. The layout is then in `cells.reading`.
  [[nodiscard]] ALLFOLD_ANYWHERE codec::Status parse(const std::byte* chunk) const {
    team.each([&](unsigned member) {
      if (member == 0)
        cells.reading.status =
            codec::parse_chunk(chunk, sizeof(T), quantiser.has_fill, cells.reading.layout);
    });
    return cells.reading.status;
  }

  ALLFOLD_ANYWHERE void read_values(const std::byte* values) const {
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(values) % sizeof(T) == 0;
    team.each([&](unsigned member) {
      take(member, [&](unsigned index) {
        return codec::quantise(quantiser, load<T>(values + index * sizeof(T), is_aligned));
      });
    });
  }

  ALLFOLD_ANYWHERE void read_parsed() const {
    const codec::ChunkLayout& layout = cells.reading.layout;
    if (layout.is_raw()) return read_values(layout.literal_values);
    team.each([&](unsigned member) {
      const unsigned masked =
          bits(codec::fills, member) | bits(codec::repeats, member) | bits(codec::literals, member);
      cells.tallies[member] =
          Tally::of(count_ones(present_bits(member, count) & ~masked),
                    count_ones(bits(codec::literals, member)), width_of(member));
    });
    team.scan(cells.tallies);
    team.each(
        [&](unsigned block) { cells.reading.bases[block] = sum_of_differences(block, share); });
    team.scan(cells.reading.bases);
    team.each([&](unsigned member) { take_parsed(member); });
  }

 private:
  template <class Next>
  ALLFOLD_ANYWHERE void take(unsigned member, Next next) const {
    cells.set_codes<T>(member, count, [&](unsigned index) {
      const codec::Code<T> own = next(index);
      return op == no_op ? own : codec::combine_codes(quantiser, op, cells.code<T>(index), own);
    });
  }

  [[nodiscard]] ALLFOLD_ANYWHERE unsigned bits(codec::Class which, unsigned member) const {
    const codec::ChunkLayout& layout = cells.reading.layout;
    if (!layout.has(which)) return 0;
    return static_cast<std::uint16_t>(layout.masks[which].words[member / 4] >> member % 4 * share);
  }

  [[nodiscard]] ALLFOLD_ANYWHERE unsigned width_of(unsigned block) const {
    const codec::Widths& widths = cells.reading.layout.widths;
    return block < widths.blocks ? widths.of[block] : 0;
  }

  [[nodiscard]] ALLFOLD_ANYWHERE std::uint64_t difference(unsigned block, unsigned index) const {
    const std::byte* packed =
        cells.reading.layout.blocks + codec::block_size(Tally::field(cells.tallies[block], 2));
    return static_cast<std::uint64_t>(codec::unpack_one(packed, width_of(block), index));
  }

  [[nodiscard]] ALLFOLD_ANYWHERE std::uint64_t sum_of_differences(unsigned block,
                                                                  unsigned length) const {
    std::uint64_t total = 0;
    for (unsigned index = 0; index < length; ++index) total += difference(block, index);
    return total;
  }

  ALLFOLD_ANYWHERE void take_parsed(unsigned member) const {
    const codec::ChunkLayout& layout = cells.reading.layout;
    unsigned integers = Tally::field(cells.tallies[member], 0);
    unsigned literals = Tally::field(cells.tallies[member], 1);
    const unsigned fill_bits = bits(codec::fills, member);
    const unsigned repeat_bits = bits(codec::repeats, member);
    const unsigned literal_bits = bits(codec::literals, member);
    auto integer = static_cast<std::uint64_t>(layout.first) +
                   cells.reading.bases[integers / share] +
                   sum_of_differences(integers / share, integers % share);
    take(member, [&](unsigned index) -> codec::Code<T> {
      const unsigned bit = 1U << index % share;
      if ((fill_bits & bit) != 0) return {codec::Kind::fill, 0, {}};
      if ((repeat_bits & bit) != 0)
        return {codec::Kind::exception, 0, codec::read_at<T>(layout.repeated)};
      if ((literal_bits & bit) != 0)
        return {codec::Kind::exception, 0, codec::read_at<T>(layout.literal_values, literals++)};
      integer += difference(integers / share, integers % share);
      ++integers;
      return {codec::Kind::integer, static_cast<std::int64_t>(integer), {}};
    });
  }
};

}  // namespace allfold::cuda
