#pragma once

#include <cfloat>
#include <concepts>

#include "cuda/access.hpp"
#include "graph/device/jobs.hpp"

namespace allfold::cuda {

/// The columns of a matrix of `T` that one thread takes. Under rotation, the first half of its
/// lanes are real parts and the others imaginary. Lanes that its access leaves out read as 0.
template <class T>
class Unit {
 public:
  using Real = std::conditional_t<std::same_as<T, double>, double, float>;
  static constexpr unsigned lanes = graph::partial_size / sizeof(Real);
  static constexpr unsigned half = lanes / 2;
  using Values = Wide<Real, lanes>;
  using Word = std::conditional_t<sizeof(T) == 2, std::uint32_t, std::uint64_t>;
  /// As loaded. A thread stalls only when it unpacks this, so many loads can be in flight.
  using Packed = Wide<Word, 2>;

  __device__ __forceinline__ Unit(const graph::GatherJob& job, std::uint64_t unit,
                                  std::uint64_t head)
      : access_{job.access},
        head_{head},
        stride_{job.task.width * sizeof(T)},
        to_imaginary_{job.task.rotation_width / 2 * sizeof(T)} {
    if (access_ == graph::Access::whole || access_ == graph::Access::single) {
      offset_ = unit * (access_ == graph::Access::whole ? sizeof(Packed) : sizeof(T));
    } else {
      const std::uint64_t real =
          unit * (access_ == graph::Access::halves ? sizeof(Word) : sizeof(T));
      offset_ = real + real / to_imaginary_ * to_imaginary_;
    }
  }

  [[nodiscard]] __device__ __forceinline__ Packed fetch(const std::byte* matrix,
                                                        std::uint64_t row) const {
    const std::byte* from = matrix + offset_ + row * stride_;
    if (access_ == graph::Access::whole) return load<Packed>(from, true);
    if (access_ == graph::Access::halves)
      return {{load<Word>(from, true), load<Word>(from + to_imaginary_, true)}};
    return {{load<Bits>(from, true),
             access_ == graph::Access::single ? Bits{} : load<Bits>(from + to_imaginary_, true)}};
  }

  __device__ __forceinline__ void write(const Values& values, std::byte* matrix,
                                        std::uint64_t row) const {
    Packed packed{};
#pragma unroll
    for (unsigned lane = 0; lane < lanes; ++lane)
      packed.values[lane / half] |= Word{to_bits(values.values[lane])} << shift_of(lane);
    std::byte* to = matrix + offset_ + row * stride_;
    if (access_ == graph::Access::whole) {
      store(packed, to, true);
    } else if (access_ == graph::Access::halves) {
      store(packed.values[0], to, true);
      store(packed.values[1], to + to_imaginary_, true);
    } else {
      store(static_cast<Bits>(packed.values[0]), to, true);
      if (access_ == graph::Access::complex)
        store(static_cast<Bits>(packed.values[1]), to + to_imaginary_, true);
    }
  }

  __device__ __forceinline__ static Values unpack(const Packed& packed) {
    Values values;
#pragma unroll
    for (unsigned lane = 0; lane < lanes; ++lane)
      values.values[lane] =
          to_real(static_cast<Bits>(packed.values[lane / half] >> shift_of(lane)));
    return values;
  }

  /// Without relations, it is 1 in every lane.
  [[nodiscard]] __device__ __forceinline__ Packed relation(const graph::Task& task,
                                                           std::uint64_t row) const {
    if (task.relation != nullptr) return fetch(task.relation, row);
    const Word one = to_bits(1);
    const Word ones = one | one << shift_of(half - 1);
    return {{ones, ones}};
  }

  [[nodiscard]] __device__ __forceinline__ Real weight(const graph::Task& task,
                                                       std::uint64_t position) const {
    if (task.weight == nullptr) return 1;
    return to_real(load<Bits>(task.weight + (position * task.heads + head_) * sizeof(T), true));
  }

  __device__ __forceinline__ static void write_one(Real value, std::byte* array,
                                                   std::uint64_t position) {
    store(to_bits(value), array + position * sizeof(T), true);
  }

  __device__ __forceinline__ static Real rounded(Real value) { return to_real(to_bits(value)); }

  __device__ __forceinline__ static Real largest() {
    if constexpr (std::same_as<T, Float16>) return 0x1.ffcp15F;
    if constexpr (std::same_as<T, BFloat16>) return 0x1.fep127F;
    if constexpr (std::same_as<T, float>) return FLT_MAX;
    if constexpr (std::same_as<T, double>) return DBL_MAX;
  }

 private:
  using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

  __device__ __forceinline__ static unsigned shift_of(unsigned lane) {
    return lane % half * 8 * unsigned{sizeof(T)};
  }

  __device__ static Real to_real(Bits bits) { return static_cast<Real>(std::bit_cast<T>(bits)); }

  __device__ static Bits to_bits(Real value) {
    if constexpr (sizeof(T) == 2) {
      return T::from_float(value).bits;
    } else {
      return std::bit_cast<Bits>(value);
    }
  }

  graph::Access access_;
  std::uint64_t head_;
  std::uint64_t stride_;
  std::uint64_t to_imaginary_;
  std::uint64_t offset_;
};

}  // namespace allfold::cuda
