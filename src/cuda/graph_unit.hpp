#pragma once

#include <cfloat>
#include <concepts>

#include "cuda/access.hpp"
#include "graph/device/jobs.hpp"

namespace allfold::cuda {

/// Register arrays need constant indices.
#ifdef __CUDA_ARCH__
#define ALLFOLD_UNROLL _Pragma("unroll")
#define ALLFOLD_NO_UNROLL _Pragma("unroll 1")
#else
#define ALLFOLD_UNROLL
#define ALLFOLD_NO_UNROLL
#endif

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

  ALLFOLD_ANYWHERE Unit(const graph::GatherJob& job, std::uint64_t unit)
      : access_{job.access},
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

  [[nodiscard]] ALLFOLD_ANYWHERE Packed fetch(const std::byte* matrix, std::uint64_t row) const {
    const std::byte* from = matrix + offset_ + row * stride_;
    if (access_ == graph::Access::whole) return load<Packed>(from, true);
    if (access_ == graph::Access::halves)
      return {{load<Word>(from, true), load<Word>(from + to_imaginary_, true)}};
    return {{load<Bits>(from, true),
             access_ == graph::Access::single ? Bits{} : load<Bits>(from + to_imaginary_, true)}};
  }

  ALLFOLD_ANYWHERE void write(const Values& values, std::byte* matrix, std::uint64_t row) const {
    Packed packed{};
    ALLFOLD_UNROLL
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

  ALLFOLD_ANYWHERE static Values unpack(const Packed& packed) {
    Values values;
    ALLFOLD_UNROLL
    for (unsigned lane = 0; lane < lanes; ++lane)
      values.values[lane] =
          to_real(static_cast<Bits>(packed.values[lane / half] >> shift_of(lane)));
    return values;
  }

  ALLFOLD_ANYWHERE static Real weight(const graph::Task& task, std::uint64_t position) {
    if (task.weight == nullptr) return 1;
    return to_real(load<Bits>(task.weight + position * sizeof(T), true));
  }

  ALLFOLD_ANYWHERE static void write_one(Real value, std::byte* array, std::uint64_t position) {
    store(to_bits(value), array + position * sizeof(T), true);
  }

  ALLFOLD_ANYWHERE static Real rounded(Real value) { return to_real(to_bits(value)); }

  ALLFOLD_ANYWHERE static Real largest() {
    if constexpr (std::same_as<T, Float16>) return 0x1.ffcp15F;
    if constexpr (std::same_as<T, BFloat16>) return 0x1.fep127F;
    if constexpr (std::same_as<T, float>) return FLT_MAX;
    if constexpr (std::same_as<T, double>) return DBL_MAX;
  }

 private:
  using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

  ALLFOLD_ANYWHERE static unsigned shift_of(unsigned lane) {
    return lane % half * 8 * unsigned{sizeof(T)};
  }

  // A GPU converts float16 in one instruction, to the same bits but for the payload of a NaN.
  ALLFOLD_ANYWHERE static Real to_real(Bits bits) {
#ifdef __CUDA_ARCH__
    if constexpr (std::same_as<T, Float16>) {
      float value;
      asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
      return value;
    } else
#endif
        if constexpr (sizeof(T) == 2) {
      return static_cast<float>(T{bits});
    } else {
      return std::bit_cast<T>(bits);
    }
  }

  ALLFOLD_ANYWHERE static Bits to_bits(Real value) {
#ifdef __CUDA_ARCH__
    if constexpr (std::same_as<T, Float16>) {
      Bits bits;
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
      return bits;
    } else
#endif
        if constexpr (sizeof(T) == 2) {
      return T::from_float(value).bits;
    } else {
      return std::bit_cast<Bits>(value);
    }
  }

  graph::Access access_;
  std::uint64_t stride_;
  std::uint64_t to_imaginary_;
  std::uint64_t offset_;
};

}  // namespace allfold::cuda
