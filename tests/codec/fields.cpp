#include "fields.hpp"

#include <cmath>

#include "codec/grid.hpp"
#include "core/scalar_table.hpp"
#include "support/guarded_memory.hpp"

namespace allfold::testing {
namespace {

double unit_noise(Random& random) { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; }

/// Overwrites runs of values, or scattered ones, with `bits` or with arbitrary bits.
void spoil(Random& random, ByteVector& values, std::size_t size,
           std::optional<std::uint64_t> bits) {
  const std::size_t longest_run = std::size_t{1} << draw(random, 0, 12);
  const std::size_t longest_gap = std::size_t{2} << draw(random, 0, 12);
  const std::size_t count = values.size() / size;
  for (std::size_t at = random() % longest_gap; at < count; at += random() % longest_gap) {
    for (std::size_t run = 1 + random() % longest_run; run != 0 && at < count; --run, ++at) {
      const std::uint64_t word = bits ? *bits : random();
      std::memcpy(values.data() + at * size, &word, size);
    }
  }
}

class GuardedCopy {
 public:
  explicit GuardedCopy(const ByteVector& bytes) : memory_{bytes.size()} {
    if (!bytes.empty()) std::memcpy(memory_.bytes().data(), bytes.data(), bytes.size());
  }
  operator std::span<const std::byte>() const { return memory_.bytes(); }

 private:
  GuardedMemory memory_;
};

ByteVector written_by(Bytes room, FunctionRef<Bytes(std::span<std::byte>)> write) {
  const GuardedMemory out{room.value()};
  const std::byte* start = out.bytes().data();
  return {start, start + write(out.bytes()).value()};
}

}  // namespace

ByteVector store_as(Scalar scalar, const std::vector<double>& numbers) {
  return with_float(scalar, [&]<class T>(T) {
    ByteVector values(numbers.size() * sizeof(T));
    std::size_t at = 0;
    for (const double number : numbers) {
      codec::write_at(codec::round_to<T>(number), values.data(), at++);
    }
    return values;
  });
}

std::vector<double> load_as(Scalar scalar, const ByteVector& values) {
  return with_float(scalar, [&]<class T>(T) {
    std::vector<double> numbers(values.size() / sizeof(T));
    std::size_t at = 0;
    for (double& number : numbers) number = codec::to_real(codec::read_at<T>(values.data(), at++));
    return numbers;
  });
}

codec::Grid random_grid(Random& random, Scalar scalar) {
  const int range = scalar == Scalar::float64 ? 1022 : scalar == Scalar::float16 ? 26 : 150;
  const int exponent = random() % 4 == 0 ? draw(random, -range, range) : draw(random, -12, 2);
  codec::Grid grid{scalar, std::ldexp(1.5 + unit_noise(random) / 2, exponent)};
  if (random() % 12 == 0) grid.bound = 0;
  if (random() % 2 == 0) grid.fill = std::array{-999.0, 0.0, 6e4, std::nan("")}.at(random() % 4);
  grid.operands = std::array{1, 1, 1, 2, 3, 5, 64, 100'000}.at(random() % 8);
  return grid;
}

ByteVector random_field(Random& random, const codec::Grid& grid, std::size_t count) {
  const codec::Quantiser quantiser = codec::quantiser_of(grid);
  const double step = quantiser.step == 0 ? 1 : quantiser.step;
  const int most_bits = random() % 2 == 0 ? 12 : std::max(quantiser.integer_bits, 12) + 1;
  const int rough_bits = draw(random, -2, most_bits);
  const double centre = std::ldexp(unit_noise(random), draw(random, 0, most_bits));
  const bool is_on_edges = random() % 3 == 0;
  std::vector<double> numbers(count);
  double roughness = 0;
  for (std::size_t at = 0; at < count; ++at) {
    if (at % 48 == 0) roughness = std::ldexp(1.0, rough_bits - draw(random, 0, 6));
    const double steps = centre + roughness * unit_noise(random);
    numbers[at] = step * (is_on_edges ? std::floor(steps) + 0.5 : steps);
  }
  ByteVector values = store_as(grid.scalar, numbers);
  const std::size_t size = traits_of(grid.scalar).size;
  if (random() % 4 == 0) spoil(random, values, size, std::nullopt);
  if (random() % 4 == 0) spoil(random, values, size, random() | 0x7c0070007c007c00U);
  if (grid.fill && random() % 3 != 0) spoil(random, values, size, quantiser.fill_bits);
  return values;
}

ByteVector GuardedCoder::encode(const ByteVector& values) const {
  const Count count = codec::count_values(grid.scalar, values);
  return written_by(codec::max_stream_size(grid, count), [&](std::span<std::byte> out) {
    return codec::Coder{grid, threads, target}.encode(GuardedCopy{values}, out);
  });
}

ByteVector GuardedCoder::decode(const ByteVector& stream, std::size_t count) const {
  return written_by(Bytes{count * traits_of(grid.scalar).size}, [&](std::span<std::byte> out) {
    codec::Coder{grid, threads, target}.decode(GuardedCopy{stream}, out);
    return Bytes{out.size()};
  });
}

ByteVector GuardedCoder::combine(BuiltinOp op, const ByteVector& left, const ByteVector& right,
                                 std::size_t count) const {
  return written_by(codec::max_sum_size(grid, Count{count}), [&](std::span<std::byte> out) {
    const codec::Coder coder{grid, threads, target};
    return coder.combine(op, Count{count}, GuardedCopy{left}, GuardedCopy{right}, out);
  });
}

ByteVector GuardedCoder::combine_with_values(BuiltinOp op, const ByteVector& stream,
                                             const ByteVector& values) const {
  const Count count = codec::count_values(grid.scalar, values);
  return written_by(codec::max_sum_size(grid, count), [&](std::span<std::byte> out) {
    const codec::Coder coder{grid, threads, target};
    return coder.combine_with_values(op, GuardedCopy{stream}, GuardedCopy{values}, out);
  });
}

ByteVector GuardedCoder::decode_combined(BuiltinOp op, const ByteVector& left,
                                         const ByteVector& right, std::size_t count) const {
  return written_by(Bytes{count * traits_of(grid.scalar).size}, [&](std::span<std::byte> out) {
    const codec::Coder coder{grid, threads, target};
    coder.decode_combined(op, GuardedCopy{left}, GuardedCopy{right}, out);
    return Bytes{out.size()};
  });
}

}  // namespace allfold::testing
