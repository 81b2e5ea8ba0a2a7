// The device's codec against the CPU's, byte for byte.
#include "codec/codec.hpp"

#include <cmath>

#include "allfold/compress.hpp"
#include "core/floats.hpp"
#include "device_twin.hpp"
#include "memory/device/device_coder.hpp"
#include "support/expect_error.hpp"
#include "support/random_layout.hpp"

namespace allfold::testing {
namespace {

using Octets = std::vector<std::byte>;

/// Bytes on the device, at any alignment, that end where their allocation does.
class DeviceBytes {
 public:
  explicit DeviceBytes(const Octets& bytes, std::size_t lead = 16)
      : lead_{lead}, all_{[&] {
          Octets padded(lead);
          padded.insert(padded.end(), bytes.begin(), bytes.end());
          return padded;
        }()} {}

  [[nodiscard]] std::span<std::byte> span() { return all_.span().subspan(lead_); }
  [[nodiscard]] Octets read(Bytes size) {
    const auto first = all_.read().begin() + static_cast<std::ptrdiff_t>(lead_);
    return {first, first + static_cast<std::ptrdiff_t>(size.value())};
  }

 private:
  std::size_t lead_;
  DeviceVector<std::byte> all_;
};

class DeviceCodec : public OnDevice {
 protected:
  /// Stretches of smooth values, noise, fill values, NaN and random bits.
  Octets field(Scalar scalar, std::size_t count) {
    return with_float(scalar, [&]<class T>(T /*zero*/) {
      Octets bytes(count * sizeof(T));
      int kind = 0;
      for (std::size_t index = 0, change = 0; index < count; ++index) {
        if (index == change) {
          kind = draw(random, 0, 8);
          change += draw<std::size_t>(random, 1, std::size_t{1} << draw(random, 0, 14));
        }
        const double smooth = 20 * std::sin(0.01 * static_cast<double>(index));
        const std::array choices{fill, std::nan(""), 3.0, static_cast<double>(random() % 60000),
                                 smooth};
        codec::write_at(codec::round_to<T>(choices.at(std::min(kind, 4))), bytes.data(), index);
        if (kind == 8)
          codec::write_at(static_cast<typename kernels::FloatFormat<T>::Bits>(random()),
                          bytes.data(), index);
      }
      return bytes;
    });
  }

  static Octets encoded(const codec::Grid& grid, const Octets& values) {
    Octets stream(
        codec::max_stream_size(grid, Bytes{values.size()} / size_of({grid.scalar})).value());
    stream.resize(codec::encode(grid, values, stream).value());
    return stream;
  }

  static memory::DeviceCoder coder_for(const codec::Grid& grid, Count count) {
    return {0, memory::Reach::Order::at_once, grid, count};
  }

  static constexpr double fill = -999;
  Random random{5};
};

TEST_F(DeviceCodec, EveryStepGivesTheBytesOfTheCpu) {
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const codec::Grid grid{static_cast<Scalar>(static_cast<int>(Scalar::float16) + trial % 4),
                           std::array{0.0, 1e-9, 1e-3, 0.02, 0.5}.at(trial % 5),
                           trial % 3 == 0 ? std::nullopt : std::optional{trial % 3 == 1 ? fill : 0},
                           draw(random, 2, 9)};
    const Count count{trial < 4 ? static_cast<std::size_t>(trial)
                                : draw<std::size_t>(random, 1, trial % 11 == 0 ? 90'000 : 13'000)};
    const BuiltinOp op = std::array{sum, sum, min, max}.at(draw(random, 0, 3));
    const std::size_t lead = std::array<std::size_t, 4>{15, 16, 16, 12}.at(draw(random, 0, 3));
    const Octets values = field(grid.scalar, count.value());
    const Octets left = encoded(grid, field(grid.scalar, count.value()));
    const Octets right = encoded(grid, values);
    Octets combined(codec::max_sum_size(grid, count).value());
    DeviceBytes out{combined, lead};
    combined.resize(codec::combine(grid, op, count, left, right, combined).value());

    const auto coder = [&] { return coder_for(grid, count); };
    DeviceBytes plain{values, lead};
    DeviceBytes streams[]{DeviceBytes{left, lead}, DeviceBytes{right, lead},
                          DeviceBytes{combined, lead}};
    EXPECT_TRUE(coder().find_extremes(plain.span()) ==
                codec::find_extremes(grid.scalar, values, grid.fill));
    DeviceBytes tight{Octets(codec::max_stream_size(grid, count).value()), lead};
    ASSERT_TRUE(tight.read(coder().encode(plain.span(), tight.span())) == right);
    ASSERT_TRUE(out.read(coder().combine(op, {streams[0].span(), true}, {streams[1].span(), true},
                                         out.span())) == combined);
    ASSERT_TRUE(out.read(coder().combine(op, {streams[0].span(), true}, {plain.span(), false},
                                         out.span())) == combined);

    Octets decoded(values.size());
    codec::decode(grid, right, decoded);
    coder().decode({streams[1].span(), true}, plain.span());
    ASSERT_TRUE(plain.read(Bytes{values.size()}) == decoded);
    codec::decode(grid, combined, decoded);
    coder().decode_combined(op, {streams[0].span(), true}, {streams[1].span(), true}, plain.span());
    ASSERT_TRUE(plain.read(Bytes{values.size()}) == decoded);
  }
}

TEST_F(DeviceCodec, ThePublicFunctionsTakeAnyMixOfMemory) {
  constexpr std::size_t count = 800'000;  // Longer than the pinned memory that it passes through.
  const CompressOptions options{.relative_bound = 0, .fill = fill};
  Octets values(count * sizeof(float));
  std::ranges::generate(values, [&] { return static_cast<std::byte>(random() % 64); });
  Octets packed(max_compressed_size<float>(count));
  DeviceBytes on_device{packed};
  DeviceBytes device_values{values};
  Octets from_device = packed;
  const std::size_t size = compress(values.data(), count, Scalar::float32, packed, options);
  ASSERT_EQ(compress(device_values.span().data(), count, Scalar::float32, from_device, options),
            size);
  EXPECT_EQ(std::memcmp(from_device.data(), packed.data(), size), 0);
  ASSERT_EQ(compress(values.data(), count, Scalar::float32, on_device.span(), options), size);
  Octets decoded(values.size());
  decompress(on_device.span(), decoded.data(), count, Scalar::float32);
  EXPECT_TRUE(decoded == values);

  const std::array few{1.0, 2.0};
  compress(std::span{few}, on_device.span(), {.error_bound = 0.1, .operands = 2});
  add_compressed(on_device.span(), on_device.span(), packed);
  DeviceVector<double> sums{{0, 0}};
  decompress(packed, sums.span());
  EXPECT_NEAR(sums.read()[1], 4, 0.1);
}

TEST_F(DeviceCodec, ChecksumsOfEveryLengthAreTheCpusAndAreChecked) {
  std::vector<std::size_t> counts{254, 255, 256, 271, 511, 512, 16379, 16380, 16381, 16400, 40'000};
  for (std::size_t count = 0; count < 80; ++count) counts.push_back(count);
  for (const std::size_t count : counts) {
    Octets values(count *
                  sizeof(float));  // They stay raw, so the stream has one word more for each chunk.
    std::ranges::generate(values, [&] { return static_cast<std::byte>(random()); });
    Octets packed(max_compressed_size<float>(count));
    DeviceBytes on_device{packed, 16 - count % 3};
    packed.resize(compress(values.data(), count, Scalar::float32, packed, {.error_bound = 0}));
    const std::size_t size =
        compress(values.data(), count, Scalar::float32, on_device.span(), {.error_bound = 0});
    ASSERT_TRUE(on_device.read(Bytes{size}) == packed) << count;
    if (count == 0) continue;
    packed.back() ^= std::byte{1};
    const Octets before(values.size());
    DeviceBytes out{before};
    ASSERT_TRUE(fails_with(ErrorCode::io, "checksum",
                           [&] { decompress(packed, out.span().data(), count, Scalar::float32); }));
    ASSERT_TRUE(out.read(Bytes{before.size()}) == before);
  }
}

TEST_F(DeviceCodec, WideDifferencesAndManyRunsGiveTheBytesOfTheCpu) {
  const codec::Grid grid{Scalar::float64, 1e-9};
  constexpr std::size_t count = 70 * codec::chunk_length + 5;
  Octets values(count * sizeof(double));
  for (std::size_t index = 0; index < count; ++index) {
    const auto width = static_cast<int>(index / codec::chunk_length % 7 * 7);
    codec::write_at(2e-9 * static_cast<double>(random() % (std::uint64_t{1} << width)),
                    values.data(), index);
  }
  const Octets stream = encoded(grid, values);
  DeviceBytes out{Octets(codec::max_stream_size(grid, Count{count}).value())};
  ASSERT_TRUE(out.read(coder_for(grid, Count{count}).encode(values, out.span())) == stream);
  Octets decoded(values.size());
  coder_for(grid, Count{count}).decode({stream, true}, decoded);
  codec::decode(grid, stream, values);
  EXPECT_TRUE(decoded == values);
}

TEST_F(DeviceCodec, ValuesThatLookLikeHeadersDoNotMisleadTheSearch) {
  const codec::Grid grid{Scalar::float32, 0};
  constexpr std::size_t count = 35 * codec::chunk_length;
  Octets values(count * sizeof(float));
  for (std::size_t index = 0; index < count; ++index) {
    codec::write_at(static_cast<std::uint32_t>(0x0fff0004 + 4 * (random() % 500)), values.data(),
                    index);
  }
  DeviceBytes stream{encoded(grid, values)};
  DeviceBytes out{Octets(values.size())};
  coder_for(grid, Count{count}).decode({stream.span(), true}, out.span());
  EXPECT_TRUE(out.read(Bytes{values.size()}) == values);
}

TEST_F(DeviceCodec, AnAlteredStreamIsRefusedOrDecodedAsOnTheCpu) {
  const codec::Grid grid{Scalar::float32, 0.01, fill};
  for (int trial = 0; trial < 150; ++trial) {
    const Count count{draw<std::size_t>(random, 1, 6000)};
    Octets values = field(grid.scalar, count.value());
    Octets stream = encoded(grid, values);
    const std::size_t reach =
        trial % 2 == 0 ? std::min<std::size_t>(stream.size(), 64) : stream.size();
    stream[random() % reach] ^= static_cast<std::byte>(1 << random() % 8);
    if (trial % 10 == 0) stream.resize(random() % stream.size());
    DeviceBytes altered{stream};
    DeviceBytes out{values};
    const auto on_device = [&] {
      coder_for(grid, count).decode({altered.span(), true}, out.span());
    };
    if (fails_with(ErrorCode::io, "", [&] { codec::decode(grid, stream, values); })) {
      ASSERT_TRUE(fails_with(ErrorCode::io, "damaged", on_device)) << trial;
    } else {
      on_device();
      ASSERT_TRUE(out.read(Bytes{values.size()}) == values) << trial;
    }
  }
}

}  // namespace
}  // namespace allfold::testing
