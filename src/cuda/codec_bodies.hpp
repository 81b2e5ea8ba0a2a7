#pragma once

#include "core/floats.hpp"
#include "cuda/chunk_reader.hpp"
#include "cuda/chunk_search.hpp"
#include "cuda/chunk_writer.hpp"

namespace allfold::cuda {

/// One team's work on one chunk of a job.
template <class T, class Team>
class ChunkBody {
 public:
  ALLFOLD_ANYWHERE ChunkBody(Team team, ChunkCells& cells, const memory::CodecJob& job,
                             std::uint64_t chunk)
      : team_{team},
        cells_{cells},
        job_{job},
        chunk_{chunk},
        count_{static_cast<unsigned>(job.length_of(chunk))} {}

  ALLFOLD_ANYWHERE void run() const {
    if (job_.work == Work::find_extremes) return find_extremes();
    codec::Status status = codec::Status::ok;
    for (int operand = 0; operand < (job_.op == no_op ? 1 : 2) && status == codec::Status::ok;
         ++operand) {
      const ChunkReader<T, Team> reader{team_, cells_, job_.quantiser, count_,
                                        operand == 0 ? no_op : job_.op};
      const auto& [data, size, starts] = job_.operands[operand];
      if (starts == nullptr) {
        reader.read_values(data + offset());
      } else if (status = reader.parse(data + starts[chunk_]); status == codec::Status::ok) {
        // A raw chunk decodes to its values as they are.
        if (job_.op == no_op && cells_.reading.layout.is_raw())
          return copy_values(cells_.reading.layout.literal_values, job_.out + offset());
        reader.read_parsed();
      }
    }
    if (status != codec::Status::ok) {
      team_.each([&](unsigned member) {
        if (member == 0) job_.outcomes[chunk_].status = status;
      });
    } else if (job_.work == Work::decode) {
      store_values(job_.out + offset(), [&](unsigned index) {
        return codec::decode_code(job_.quantiser, cells_.code<T>(index));
      });
    } else {
      encode();
    }
  }

 private:
  using Work = memory::CodecJob::Work;

  [[nodiscard]] ALLFOLD_ANYWHERE std::uint64_t offset() const {
    return chunk_ * codec::mask_length * sizeof(T);
  }

  [[nodiscard]] ALLFOLD_ANYWHERE static T value_at(const std::byte* values, unsigned index) {
    return load<T>(values + index * sizeof(T),
                   reinterpret_cast<std::uintptr_t>(values) % sizeof(T) == 0);
  }

  template <class Value>
  ALLFOLD_ANYWHERE void store_values(std::byte* to, Value value) const {
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(to) % sizeof(T) == 0;
    team_.each([&](unsigned member) {
      for (unsigned index = member; index < count_; index += team_size)
        store<T>(value(index), to + index * sizeof(T), is_aligned);
    });
  }

  ALLFOLD_ANYWHERE void copy_values(const std::byte* from, std::byte* to) const {
    store_values(to, [&](unsigned index) { return value_at(from, index); });
  }

  ALLFOLD_ANYWHERE void encode() const {
    const ChunkWriter<T, Team> writer{team_, cells_, count_};
    const std::size_t raw_size = codec::raw_chunk_size(count_, sizeof(T));
    const bool is_raw = job_.op == no_op && writer.size() >= raw_size;
    if (job_.work == Work::measure) {
      return team_.each([&](unsigned member) {
        if (member == 0) job_.outcomes[chunk_].place = is_raw ? raw_size : writer.size();
      });
    }
    std::byte* chunk = job_.out + job_.outcomes[chunk_].place;
    if (!is_raw) return writer.write(chunk);
    copy_values(job_.operands[0].data + offset(), chunk + codec::header_size);
    team_.each([&](unsigned member) {
      if (member == 0)
        codec::finish_chunk(chunk, chunk + codec::header_size + count_ * sizeof(T), count_,
                            codec::raw_flag);
    });
  }

  ALLFOLD_ANYWHERE void keep(const codec::Extremes& extremes, unsigned member) const {
    for (int place = 0; place < codec::Extremes::depth; ++place) {
      cells_.cells[2 * place * team_size + member] = kernels::bits_of(extremes.lowest[place]);
      cells_.cells[(2 * place + 1) * team_size + member] =
          kernels::bits_of(extremes.highest[place]);
    }
  }

  [[nodiscard]] ALLFOLD_ANYWHERE codec::Extremes kept_by(unsigned member) const {
    codec::Extremes extremes;
    for (int place = 0; place < codec::Extremes::depth; ++place) {
      const std::uint64_t* ends = cells_.cells + 2 * place * team_size + member;
      extremes.lowest[place] = kernels::from_bits<double>(ends[0]);
      extremes.highest[place] = kernels::from_bits<double>(ends[team_size]);
    }
    return extremes;
  }

  ALLFOLD_ANYWHERE void find_extremes() const {
    static_assert(2 * codec::Extremes::depth <= share);
    team_.each([&](unsigned member) {
      codec::Extremes extremes;
      for (unsigned index = member; index < count_; index += team_size) {
        const T value = value_at(job_.operands[0].data + offset(), index);
        if (!job_.quantiser.has_fill || kernels::bits_of(value) != job_.quantiser.fill_bits)
          extremes.add(codec::to_real(value));
      }
      keep(extremes, member);
    });
    for (unsigned half = team_size / 2; half != 0; half /= 2) {
      team_.each([&](unsigned member) {
        if (member >= half) return;
        codec::Extremes extremes = kept_by(member);
        extremes.add(kept_by(member + half));
        keep(extremes, member);
        if (half == 1) job_.extremes[chunk_] = extremes;
      });
    }
  }

  Team team_;
  ChunkCells& cells_;
  const memory::CodecJob& job_;
  std::uint64_t chunk_;
  unsigned count_;
};

constexpr bool is_search(const memory::CodecJob& job) {
  return job.work == memory::CodecJob::Work::find_chunks ||
         job.work == memory::CodecJob::Work::list_chunks;
}

}  // namespace allfold::cuda
