#pragma once

#include "cuda/access.hpp"
#include "cuda/warp.hpp"
#include "memory/device/codec_job.hpp"

namespace allfold::cuda {

/// XXH3 of 64 bits with a seed, by a whole warp, as xxHash's specification has it. xxHash's own
/// code does not compile for a GPU. Every stream has a multiple of 4 bytes, so sizes below 4 are
/// left out.
class WarpHash {
 public:
  using Word = std::uint64_t;

  __device__ WarpHash(const memory::HashSecret& secret, const std::byte* data, unsigned size,
                      Word seed)
      : secret_{secret}, data_{data}, size_{size}, seed_{seed} {}

  /// In all lanes.
  [[nodiscard]] __device__ Word value() const {
    if (size_ > 240) return of_long();
    if (size_ > 16) return of_medium();
    return size_ > 8 ? of_two_words() : size_ >= 4 ? of_one_word() : 0;
  }

 private:
  static constexpr Word prime = 0x9e3779b185ebca87;
  static constexpr unsigned stripe_size = 64;
  static constexpr unsigned round_size = 16 * stripe_size;

  __device__ static Word fold(Word a, Word b) { return a * b ^ __umul64hi(a, b); }
  __device__ static Word rotated(Word word, int by) { return word << by | word >> (64 - by); }
  __device__ static Word reversed(unsigned half) { return __byte_perm(half, 0, 0x0123); }
  __device__ static Word avalanche(Word hash) {
    hash = (hash ^ hash >> 37) * 0x165667919e3779f9;
    return hash ^ hash >> 32;
  }

  /// Long inputs have the seed in their secret.
  [[nodiscard]] __device__ Word secret_at(unsigned offset, Word seed = 0) const {
    const auto word = [&](unsigned number) {
      return secret_[number] + (number % 2 == 0 ? seed : -seed);
    };
    const unsigned shift = offset % 8 * 8;
    return shift == 0 ? word(offset / 8)
                      : word(offset / 8) >> shift | word(offset / 8 + 1) << (64 - shift);
  }

  [[nodiscard]] __device__ Word of_one_word() const {
    const Word seed = seed_ ^ reversed(static_cast<unsigned>(seed_)) << 32;
    Word hash = (Word{get<std::uint32_t>(data_)} << 32 | get<std::uint32_t>(data_ + size_ - 4)) ^
                ((secret_at(8) ^ secret_at(16)) - seed);
    constexpr Word multiplier = 0x9fb21c651e98df25;
    hash = (hash ^ rotated(hash, 49) ^ rotated(hash, 24)) * multiplier;
    hash = (hash ^ ((hash >> 35) + size_)) * multiplier;
    return hash ^ hash >> 28;
  }

  [[nodiscard]] __device__ Word of_two_words() const {
    const Word low = get<Word>(data_) ^ ((secret_at(24) ^ secret_at(32)) + seed_);
    const Word high = get<Word>(data_ + size_ - 8) ^ ((secret_at(40) ^ secret_at(48)) - seed_);
    const Word swapped =
        reversed(static_cast<unsigned>(low)) << 32 | reversed(static_cast<unsigned>(low >> 32));
    return avalanche(size_ + swapped + high + fold(low, high));
  }

  /// A lane takes 16 bytes. Up to 128 bytes, those come from both ends in turn.
  [[nodiscard]] __device__ Word of_medium() const {
    const unsigned lane = this_lane();
    const bool has_two_parts = size_ > 128;
    const unsigned pieces = has_two_parts ? size_ / 16 + 1 : (size_ + 31) / 32 * 2;
    unsigned from = lane % 2 == 0 ? 8 * lane : size_ - 8 * (lane + 1);
    unsigned key = 16 * lane;
    if (has_two_parts) {
      from = lane + 1 == pieces ? size_ - 16 : 16 * lane;
      key = lane + 1 == pieces ? 119 : lane < 8 ? key : key - 125;
    }
    const Word own = lane >= pieces
                         ? 0
                         : fold(get<Word>(data_ + from) ^ (secret_at(key) + seed_),
                                get<Word>(data_ + from + 8) ^ (secret_at(key + 8) - seed_));
    const Word first = avalanche(size_ * prime + sum_over_lanes(lane < 8 ? own : 0));
    return has_two_parts ? avalanche(first + sum_over_lanes(lane < 8 ? 0 : own)) : first;
  }

  /// Eight lanes take a stripe, one for each accumulator.
  [[nodiscard]] __device__ Word of_long() const {
    constexpr Word starts[]{0xc2b2ae3d,         prime,      0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9,
                            0x85ebca77c2b2ae63, 0x85ebca77, 0x27d4eb2f165667c5, 0x9e3779b1};
    const unsigned column = this_lane() % 8;
    Word total = 0;
#pragma unroll
    for (unsigned each = 0; each < 8; ++each) total = each == column ? starts[each] : total;
    Word keys[4];
#pragma unroll
    for (unsigned step = 0; step < 4; ++step)
      keys[step] = secret_at(8 * (4 * step + this_lane() / 8 + column), seed_);
    const Word scrambler = secret_at(128 + 8 * column, seed_);
    const auto term = [](Word input, Word key) {
      const Word keyed = input ^ key;
      return (keyed & 0xffffffff) * (keyed >> 32) + __shfl_xor_sync(all_lanes, input, 1);
    };
    const unsigned regular = (size_ - 1) / stripe_size * stripe_size;
#pragma unroll 2
    for (unsigned done = 0; done < regular; done += round_size) {
      const auto place = [&](unsigned step) { return done + 8 * (step * warp_size + this_lane()); };
      Word inputs[4];
#pragma unroll
      for (unsigned step = 0; step < 4; ++step)
        inputs[step] = place(step) < regular ? get<Word>(data_ + place(step)) : 0;
      Word sum = 0;
#pragma unroll
      for (unsigned step = 0; step < 4; ++step)
        sum += term(inputs[step], place(step) < regular ? keys[step] : 0);
      total += sum_over_lanes<8>(sum);
      if (done + round_size <= regular) total = (total ^ total >> 47 ^ scrambler) * 0x9e3779b1;
    }
    total += term(get<Word>(data_ + size_ - stripe_size + 8 * column),
                  secret_at(121 + 8 * column, seed_));
    total ^= secret_at(11 + 8 * column, seed_);
    const Word pair = fold(total, __shfl_xor_sync(all_lanes, total, 1));
    return avalanche(size_ * prime + sum_over_lanes(this_lane() < 8 && column % 2 == 0 ? pair : 0));
  }

  const memory::HashSecret& secret_;
  const std::byte* data_;
  unsigned size_;
  Word seed_;
};

}  // namespace allfold::cuda
