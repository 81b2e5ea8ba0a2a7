#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "window_sides.hpp"

namespace window_bench {

enum class Work { doubles, short_int, strided, single, fetch_and_op, compare_and_swap, put, empty };

inline constexpr std::array works{std::pair{Work::doubles, "doubles"},
                                  std::pair{Work::short_int, "short_int"},
                                  std::pair{Work::strided, "strided"},
                                  std::pair{Work::single, "single"},
                                  std::pair{Work::fetch_and_op, "fetch_and_op"},
                                  std::pair{Work::compare_and_swap, "compare_and_swap"},
                                  std::pair{Work::put, "put"},
                                  std::pair{Work::empty, "empty"}};

struct Size {
  std::size_t bytes;  ///< Of the origin's buffer.
  const char* name;
};

inline std::vector<Size> sizes_of(Work work) {
  if (work > Work::strided) return {{8, ""}};
  return {{4 << 10, "4KiB"}, {64 << 10, "64KiB"}, {1 << 20, "1MiB"}, {16 << 20, "16MiB"}};
}

/// A run of epochs of one call each. Every round has operands of its own, which change every
/// element of the target.
class Workload {
 public:
  Workload(Work work, std::size_t bytes)
      : work_{work},
        count_{static_cast<int>(bytes / 8)},
        rounds_{static_cast<int>(std::clamp<std::size_t>((256 << 10) / bytes, 1, 16))} {
    for (int round = 0; round < rounds_; ++round) {
      for (int at = 0; at < count_; ++at) {
        if (work == Work::short_int) {
          pairs_.push_back({pair_value(round, at), 0, round});
        } else {
          numbers_.push_back(round + at % 8);
        }
      }
    }
    std::iota(integers_.begin(), integers_.end(), 0);
    PMPI_Type_vector(count_, 1, 2, MPI_DOUBLE, &every_other_);
    PMPI_Type_commit(&every_other_);
  }
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  ~Workload() { PMPI_Type_free(&every_other_); }

  [[nodiscard]] int rounds() const { return rounds_; }
  [[nodiscard]] bool has_padding() const { return work_ == Work::short_int; }

  void reset(const Side& side) const {
    fetched_.fill(-1);
    if (work_ == Work::short_int) {
      std::fill_n(static_cast<Pair*>(side.base), count_, Pair{1000, pad, -1});
    } else {
      std::fill_n(static_cast<double*>(side.base), count_ * stride(), 0.0);
    }
  }

  void issue(const Side& side, int round) const {
    const auto at = static_cast<std::size_t>(round);
    const auto accumulate = [&](const auto& from, MPI_Datatype type, int items,
                                MPI_Datatype target_type, MPI_Op op) {
      side.calls.accumulate(&from[at * count_], count_, type, side.peer, 0, items, target_type, op,
                            side.window);
    };
    switch (work_) {
      case Work::doubles:
      case Work::single: accumulate(numbers_, MPI_DOUBLE, count_, MPI_DOUBLE, MPI_SUM); break;
      case Work::strided: accumulate(numbers_, MPI_DOUBLE, 1, every_other_, MPI_SUM); break;
      case Work::short_int:
        accumulate(pairs_, MPI_SHORT_INT, count_, MPI_SHORT_INT, MPI_MINLOC);
        break;
      case Work::fetch_and_op:
        side.calls.fetch_and_op(&integers_[1], &fetched_[at], MPI_INT64_T, side.peer, 0, MPI_SUM,
                                side.window);
        break;
      case Work::compare_and_swap:
        side.calls.compare_and_swap(&integers_[at + 1], &integers_[at], &fetched_[at], MPI_INT64_T,
                                    side.peer, 0, side.window);
        break;
      case Work::put:
        side.calls.put(&integers_[at + 1], 1, MPI_INT64_T, side.peer, 0, 1, MPI_INT64_T,
                       side.window);
        break;
      case Work::empty: break;
    }
  }

  [[nodiscard]] bool is_right(const Side& side) const {
    const bool fetches = work_ == Work::fetch_and_op || work_ == Work::compare_and_swap;
    if (fetches && side.is_origin &&
        !std::equal(fetched_.begin(), fetched_.end(), integers_.begin()))
      return false;
    if (!side.is_target) return true;
    if (work_ > Work::single)
      return *static_cast<std::int64_t*>(side.base) == (work_ == Work::empty ? 0 : rounds_);
    bool right = true;
    const int sum_of_rounds = rounds_ * (rounds_ - 1) / 2;
    for (int at = 0; at < count_; ++at) {
      if (work_ == Work::short_int) {
        right &= static_cast<Pair*>(side.base)[at] ==
                 Pair{pair_value(rounds_ - 1, at), pad, rounds_ - 1};
      } else {
        const double* number = static_cast<double*>(side.base) + std::ptrdiff_t{at} * stride();
        right &=
            number[0] == sum_of_rounds + rounds_ * (at % 8) && (stride() == 1 || number[1] == 0);
      }
    }
    return right;
  }

 private:
  struct Pair {
    short value;
    short pad;
    int index;
    friend bool operator==(const Pair&, const Pair&) = default;
  };
  static constexpr short pad = 0x5a5a;

  static short pair_value(int round, int at) { return static_cast<short>(at % 512 - round); }
  [[nodiscard]] int stride() const { return work_ == Work::strided ? 2 : 1; }

  Work work_;
  int count_;
  int rounds_;
  std::vector<double> numbers_;
  std::vector<Pair> pairs_;
  std::array<std::int64_t, 17> integers_{};
  mutable std::array<std::int64_t, 16> fetched_{};
  MPI_Datatype every_other_ = MPI_DATATYPE_NULL;
};

}  // namespace window_bench
