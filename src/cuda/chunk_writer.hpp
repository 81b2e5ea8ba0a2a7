#pragma once

#include "cuda/chunk_cells.hpp"

namespace allfold::cuda {

/// Turns the cells into a chunk, with the choices of `codec::CodeWriter`. It writes nothing past
/// the chunk, where another team is at work.
template <class T, class Team>
class ChunkWriter {
 public:
  /// Plans the chunk.
  ALLFOLD_ANYWHERE ChunkWriter(Team team, ChunkCells& cells, unsigned count)
      : team_{team}, cells_{cells}, plan_{cells.writing}, count_{count} {
    sort_values();
    find_repeats();
    measure_blocks();
  }

  [[nodiscard]] ALLFOLD_ANYWHERE std::size_t size() const {
    return codec::padded(integers_start() + plan_.widths.stored_size());
  }

  ALLFOLD_ANYWHERE void write(std::byte* chunk) const {
    std::byte* integers = chunk + integers_start();
    std::byte* literals = integers - literals_ * sizeof(T);
    std::byte* blocks =
        integers + plan_.widths.stored_size() - plan_.widths.total * codec::block_size(1);
    team_.each([&](unsigned member) {
      write_literals(member, literals);
      if (member < plan_.widths.blocks) {
        std::int64_t block[share];
        differences(member, block);
        codec::pack_block(block, plan_.widths.of[member],
                          blocks + codec::block_size(Tally::field(cells_.tallies[member], 0)));
      }
      // Members of different warps take the parts that are written one by one.
      if (member == 0) write_masks(chunk + codec::header_size);
      if (member == 32 && integers_ != 0) codec::write_widths(integer(0), plan_.widths, integers);
      if (member == 64)
        codec::finish_chunk(chunk, integers + plan_.widths.stored_size(), count_, flags());
    });
  }

 private:
  using Bits = typename kernels::FloatFormat<T>::Bits;

  [[nodiscard]] ALLFOLD_ANYWHERE unsigned integer_bits(unsigned member) const {
    return present_bits(member, count_) & ~unsigned{cells_.fills[member]} &
           ~unsigned{cells_.exceptions[member]};
  }

  [[nodiscard]] ALLFOLD_ANYWHERE unsigned bits(unsigned which, unsigned member) const {
    const unsigned repeats = has_repeats_ ? plan_.repeats[member] : 0;
    return which == codec::fills     ? cells_.fills[member]
           : which == codec::repeats ? repeats
                                     : cells_.exceptions[member] & ~repeats;
  }

  [[nodiscard]] ALLFOLD_ANYWHERE std::uint64_t mask_word(unsigned which, unsigned word) const {
    std::uint64_t joined = 0;
    for (unsigned part = 0; part < 4; ++part)
      joined |= std::uint64_t{bits(which, 4 * word + part)} << part * share;
    return joined;
  }

  [[nodiscard]] ALLFOLD_ANYWHERE unsigned flags() const {
    return unsigned{has_fills_} << codec::fills | unsigned{has_repeats_} << codec::repeats |
           unsigned{literals_ != 0} << codec::literals;
  }

  [[nodiscard]] ALLFOLD_ANYWHERE std::int64_t integer(unsigned number) const {
    return static_cast<std::int64_t>(cells_.at(plan_.integer_places[number]));
  }

  ALLFOLD_ANYWHERE void differences(unsigned block, std::int64_t* out) const {
    auto last = static_cast<std::uint64_t>(integer(block == 0 ? 0 : block * share - 1));
    for (unsigned index = 0; index < share; ++index) {
      const unsigned number = block * share + index;
      const std::uint64_t next =
          number < integers_ ? static_cast<std::uint64_t>(integer(number)) : last;
      out[index] = static_cast<std::int64_t>(next - last);
      last = next;
    }
  }

  [[nodiscard]] ALLFOLD_ANYWHERE std::size_t integers_start() const {
    std::size_t start = codec::header_size + (literals_ + (has_repeats_ ? 1 : 0)) * sizeof(T);
    for (unsigned which = 0; which < codec::class_count; ++which) {
      if ((flags() >> which & 1) != 0)
        start += codec::mask_summary_size + 8 * count_ones(plan_.mixed[which]);
    }
    return start;
  }

  ALLFOLD_ANYWHERE void sort_values() {
    team_.each([&](unsigned member) {
      cells_.tallies[member] =
          Tally::of(count_ones(integer_bits(member)), count_ones(cells_.exceptions[member]));
    });
    const std::uint64_t total = team_.scan(cells_.tallies);
    integers_ = Tally::field(total, 0);
    literals_ = Tally::field(total, 1);
    has_fills_ = integers_ + literals_ != count_;
    team_.each([&](unsigned member) {
      unsigned number = Tally::field(cells_.tallies[member], 0);
      bool is_first = Tally::field(cells_.tallies[member], 1) == 0;
      const unsigned integers = integer_bits(member);
      for (unsigned index = 0; index < share; ++index) {
        if ((integers >> index & 1) != 0)
          plan_.integer_places[number++] = static_cast<std::uint16_t>(member * share + index);
        if (!is_first || (cells_.exceptions[member] >> index & 1) == 0) continue;
        plan_.first_exception = cells_.at(member * share + index);
        is_first = false;
      }
    });
  }

  ALLFOLD_ANYWHERE void find_repeats() {
    if (literals_ < codec::least_repeats) return;
    team_.each([&](unsigned member) {
      unsigned same = 0;
      for (unsigned index = 0; index < share; ++index) {
        const bool is_exception = (cells_.exceptions[member] >> index & 1) != 0;
        same |= unsigned{is_exception && cells_.at(member * share + index) == plan_.first_exception}
                << index;
      }
      plan_.repeats[member] = static_cast<std::uint16_t>(same);
      cells_.tallies[member] = count_ones(same);
    });
    const auto repeats = static_cast<unsigned>(team_.scan(cells_.tallies));
    has_repeats_ = repeats >= codec::least_repeats;
    if (has_repeats_) literals_ -= repeats;
  }

  ALLFOLD_ANYWHERE void measure_blocks() {
    const auto blocks = static_cast<unsigned>(divide_up(integers_, share));
    team_.each([&](unsigned member) {
      unsigned width = 0;
      if (member < blocks) {
        std::int64_t block[share];
        differences(member, block);
        width = codec::block_width(block);
      }
      plan_.widths.of[member] = static_cast<std::uint8_t>(width);
      cells_.tallies[member] = Tally::of(width, count_ones(bits(codec::literals, member)));
    });
    team_.scan(cells_.tallies);
    team_.each([&](unsigned member) {
      const unsigned job = member % 32 == 0 ? member / 32 : team_size;
      if (job < codec::class_count && (flags() >> job & 1) != 0) summarise_mask(job);
      if (job != codec::class_count) return;
      plan_.widths.blocks = blocks;
      plan_.widths.tally();
    });
  }

  ALLFOLD_ANYWHERE void summarise_mask(unsigned which) const {
    std::uint64_t mixed = 0;
    std::uint64_t full = 0;
    for (unsigned word = 0; word < codec::mask_words; ++word) {
      mixed |= std::uint64_t{codec::is_mixed(mask_word(which, word))} << word;
      full |= std::uint64_t{mask_word(which, word) + 1 == 0} << word;
    }
    plan_.mixed[which] = mixed;
    plan_.full[which] = full;
  }

  ALLFOLD_ANYWHERE void write_masks(std::byte* to) const {
    std::size_t words = 0;
    for (unsigned which = 0; which < codec::class_count; ++which) {
      if ((flags() >> which & 1) == 0) continue;
      codec::write_at(plan_.mixed[which], to, words++);
      codec::write_at(plan_.full[which], to, words++);
      for (unsigned word = 0; word < codec::mask_words; ++word) {
        if ((plan_.mixed[which] >> word & 1) != 0)
          codec::write_at(mask_word(which, word), to, words++);
      }
    }
    if (has_repeats_) codec::write_at(static_cast<Bits>(plan_.first_exception), to + 8 * words);
  }

  ALLFOLD_ANYWHERE void write_literals(unsigned member, std::byte* to) const {
    unsigned number = Tally::field(cells_.tallies[member], 1);
    const unsigned literals = bits(codec::literals, member);
    for (unsigned index = 0; literals >> index != 0; ++index) {
      if ((literals >> index & 1) != 0)
        codec::write_at(static_cast<Bits>(cells_.at(member * share + index)), to, number++);
    }
  }

  Team team_;
  ChunkCells& cells_;
  ChunkCells::Writing& plan_;
  unsigned count_;
  unsigned integers_ = 0;
  unsigned literals_ = 0;
  bool has_fills_ = false;
  bool has_repeats_ = false;
};

}  // namespace allfold::cuda
