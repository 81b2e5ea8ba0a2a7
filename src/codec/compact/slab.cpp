#include "codec/compact/slab.hpp"

#include <cmath>

#include "codec/grid.hpp"
#include "codec/literals.hpp"
#include "core/floats.hpp"
#include "core/scalar_table.hpp"

namespace allfold::codec {
namespace {

using Content = ByteWriter::Content;

void for_each_chunk(std::size_t count,
                    FunctionRef<void(std::size_t first, std::size_t length)> visit) {
  for (std::size_t first = 0; first < count; first += chunk_length)
    visit(first, std::min(chunk_length, count - first));
}

void write_planes(Planes<std::byte> planes, unsigned first, unsigned end, ByteWriter& writer) {
  for (unsigned plane = first; plane < end; ++plane)
    writer.section({planes.first + plane * planes.stride, planes.stride}, Content::patterns);
}

/// Into `room`, as the kernels need them equally far apart.
Planes<const std::byte> read_planes(ByteReader& reader, unsigned planes, std::size_t count,
                                    const Scratch<>& room) {
  for (unsigned plane = 0; plane < planes; ++plane)
    reader.section_into({room.data() + plane * count, count});
  return {room.data(), count, planes};
}

/// An end of the range comes back exactly, if no other value is near enough to share its integer.
template <class T>
double trigger_for(const Quantiser& quantiser, double bound, std::span<const double> outermost,
                   double inwards) {
  const double end = outermost[0];
  const Code<T> code = quantise(quantiser, round_to<T>(end));
  if (code.kind != Kind::integer || std::abs(outermost[1] - end) <= 4 * bound) return end;
  return inwards * std::max(inwards * end, inwards * to_real(restore(quantiser, code)));
}

/// So many bytes of each integer lie below its top.
unsigned planes_of_integers(const Quantiser& quantiser, const Extremes& extremes) {
  double largest = 0;
  for (const auto& end : {std::span{extremes.lowest}, std::span{extremes.highest}}) {
    const auto within = std::ranges::find_if(
        end, [&](double value) { return std::abs(value) <= quantiser.largest; });
    largest = std::max(largest, within != end.end() ? std::abs(*within) : quantiser.largest);
  }
  const double steps = largest / quantiser.step;
  return steps < 0x1p24 ? 0 : steps < 0x1p32 ? 1 : steps < 0x1p40 ? 2 : 3;
}

Mask mask_of(const Tops& tops, std::size_t count) {
  Mask mask{};
  for (std::size_t at = 0; at < count; at += 8)
    mask.words[at / 64] |=
        read_at<std::uint64_t>(reinterpret_cast<const std::byte*>(&tops.is_gap[at])) *
            0x0102040810204080 >>
        56 << at % 64;
  mask.cut(count);
  return mask;
}

void set_gaps(const Mask& mask, Tops& tops) {
  tops.has_gaps = !mask.is_empty();
  for (std::size_t at = 0; tops.has_gaps && at < chunk_length; at += 8) {
    const std::uint64_t spread =
        (mask.words[at / 64] >> at % 64 & 255) * 0x0101010101010101 & 0x8040201008040201;
    write_at((spread + 0x7f7f7f7f7f7f7f7f) >> 7 & 0x0101010101010101,
             reinterpret_cast<std::byte*>(&tops.is_gap[at]));
  }
}

}  // namespace

SlabCoder::SlabCoder(const Grid& grid, Lags lags, std::string_view target)
    : grid_{grid},
      lags_{lags},
      target_{target},
      quantiser_{quantiser_of(grid)},
      size_{traits_of(grid.scalar).size},
      kernels_{compact_kernels(grid.scalar, target)} {}

ByteWriter SlabCoder::encode(Values values) const {
  std::size_t exact_size = 0;
  ByteWriter best =
      quantiser_.step != 0 ? encode_integers(values, exact_size) : encode_bits(values);
  // With a bound near the type's own precision, many values are exceptions.
  if (exact_size > values.size() / 16) {
    if (ByteWriter exact = encode_bits(values); exact.bytes().size() < best.bytes().size())
      best = std::move(exact);
  }
  if (best.bytes().size() <= values.size()) return best;
  ByteWriter stored;
  stored.number(static_cast<std::uint8_t>(Form::stored));
  stored.append(values);
  return stored;
}

ByteWriter SlabCoder::encode_bits(Values values) const {
  // Both forms are tried on a stretch from the middle that has a few rows and planes.
  const std::size_t length =
      std::max({values.size() / size_ / 16, 4 * chunk_length, 8 * lags_.row, 2 * lags_.plane});
  const Values sample =
      values.subspan((values.size() / size_ - std::min(length, values.size() / size_)) / 2 * size_)
          .first(std::min(length * size_, values.size()));
  const ByteWriter as_planes = encode_bits(sample, Form::planes, planes_below_top());
  const ByteWriter as_residuals = encode_bits(sample, Form::predicted_bits, planes_below_top());
  // Residuals take longer to decode, so they must gain something.
  const bool predicts =
      as_residuals.bytes().size() + sample.size() / 128 < as_planes.bytes().size();
  return encode_bits(values, predicts ? Form::predicted_bits : Form::planes, 0);
}

ByteWriter SlabCoder::encode_bits(Values values, Form form, unsigned first_plane) const {
  const std::size_t count = values.size() / size_;
  const Scratch room{values.size()};
  const Planes<std::byte> planes{room.data(), count,
                                 form == Form::planes ? size_ : planes_below_top()};
  std::optional<ResidualWriter> residuals;
  if (form != Form::planes) {
    with_float(grid_.scalar, [&]<class T>(T) {
      using Bits = typename kernels::FloatFormat<T>::Bits;
      const auto top_at = [&](std::size_t index) {
        return std::optional{top_of_bits(read_at<Bits>(values.data(), index), planes.count)};
      };
      residuals.emplace(kernels_, fit_predictor(lags_, count, top_at), count);
    });
  }
  Tops tops;
  for_each_chunk(count, [&](std::size_t first, std::size_t length) {
    kernels_.split(&values[first * size_], length, tops, planes.from(first));
    if (residuals) residuals->add(tops, length);
  });
  ByteWriter writer;
  writer.number(static_cast<std::uint8_t>(form));
  write_planes(planes, first_plane, planes.count, writer);
  if (residuals) residuals->write(writer);
  return writer;
}

ByteWriter SlabCoder::encode_integers(Values values, std::size_t& exact_size) const {
  const std::size_t count = values.size() / size_;
  const Extremes extremes = find_extremes(grid_.scalar, values, grid_.fill, target_);
  const unsigned below =
      grid_.scalar == Scalar::float64 ? planes_of_integers(quantiser_, extremes) : 0;
  const Scratch room{below * count};
  const Planes<std::byte> planes{room.data(), count, below};
  ByteWriter writer;
  writer.number(static_cast<std::uint8_t>(Form::quantised));
  writer.number(below);
  with_float(grid_.scalar, [&]<class T>(T) {
    const std::array ends{
        round_to<T>(trigger_for<T>(quantiser_, grid_.bound, extremes.lowest, 1)),
        round_to<T>(extremes.lowest[0]),
        round_to<T>(trigger_for<T>(quantiser_, grid_.bound, extremes.highest, -1)),
        round_to<T>(extremes.highest[0])};
    writer.append(std::as_bytes(std::span{ends}));
    const Predictor predictor = fit_predictor(lags_, count, [&](std::size_t index) {
      const Code<T> code = quantise(quantiser_, read_at<T>(values.data(), index));
      return code.kind == Kind::integer
                 ? std::optional{static_cast<std::int32_t>(code.integer >> 8 * below)}
                 : std::nullopt;
    });
    ResidualWriter residuals{kernels_, predictor, count};
    std::vector<Mask> masks;
    const Scratch exact{values.size()};
    std::byte* exact_end = exact.data();
    Tops tops;
    for_each_chunk(count, [&](std::size_t first, std::size_t length) {
      kernels_.quantise(quantiser_, &values[first * size_], length, tops, planes.from(first));
      if (tops.has_gaps) {
        masks.resize(divide_up(count, chunk_length));
        const Mask& mask = masks[first / chunk_length] = mask_of(tops, length);
        exact_end = write_literals<sizeof(T)>(mask, &values[first * size_], exact_end);
      }
      residuals.add(tops, length);
    });
    writer.number(exact_end != exact.data() ? 1 : 0);
    if (exact_end != exact.data()) {
      writer.section(std::as_bytes(std::span{masks}), Content::patterns);
      const std::size_t before = writer.bytes().size();
      writer.section({exact.data(), exact_end}, Content::patterns);
      exact_size = writer.bytes().size() - before;
    }
    write_planes(planes, 0, below, writer);
    residuals.write(writer);
  });
  return writer;
}

void SlabCoder::decode(std::span<const std::byte> slab, std::span<std::byte> values) const {
  ByteReader reader{slab};
  const std::uint64_t number = reader.number();
  require_sound(number <= static_cast<std::uint8_t>(Form::quantised));
  const auto form = static_cast<Form>(number);
  if (form == Form::stored) {
    std::ranges::copy(reader.bytes(values.size()), values.begin());
  } else {
    form == Form::quantised ? decode_integers(reader, values) : decode_bits(form, reader, values);
  }
  require_sound(reader.left() == 0);
}

void SlabCoder::decode_bits(Form form, ByteReader& reader, std::span<std::byte> values) const {
  const std::size_t count = values.size() / size_;
  const Scratch room{values.size()};
  const auto planes =
      read_planes(reader, form == Form::planes ? size_ : planes_below_top(), count, room);
  std::optional<ResidualReader> residuals;
  if (form != Form::planes) residuals.emplace(kernels_, lags_, count, reader);
  Tops tops;
  for_each_chunk(count, [&](std::size_t first, std::size_t length) {
    if (residuals) residuals->take(tops, length);
    kernels_.join(tops, planes.from(first), length, &values[first * size_]);
  });
}

void SlabCoder::decode_integers(ByteReader& reader, std::span<std::byte> values) const {
  const std::size_t count = values.size() / size_;
  const std::uint64_t below = reader.number();
  require_sound(below <= (grid_.scalar == Scalar::float64 ? 3 : 0));
  with_float(grid_.scalar, [&]<class T>(T) {
    const auto end = [&]() -> double {
      return to_real(read_at<T>(reader.bytes(sizeof(T)).data()));
    };
    const Ends ends{end(), end(), end(), end()};
    std::vector<Mask> masks(reader.number() != 0 ? divide_up(count, chunk_length) : 0);
    reader.section_into(std::as_writable_bytes(std::span{masks}));
    if (!masks.empty()) masks.back().cut(count - (masks.size() - 1) * chunk_length);
    std::size_t gaps = 0;
    for (const Mask& mask : masks) gaps += mask.count();
    const std::byte* exact = reader.section(gaps * size_);
    const Scratch room{below * count};
    const auto planes = read_planes(reader, static_cast<unsigned>(below), count, room);
    ResidualReader residuals{kernels_, lags_, count, reader};
    Tops tops;
    for_each_chunk(count, [&](std::size_t first, std::size_t length) {
      if (!masks.empty()) set_gaps(masks[first / chunk_length], tops);
      residuals.take(tops, length);
      kernels_.dequantise(quantiser_, ends, tops, planes.from(first), length,
                          &values[first * size_]);
      if (tops.has_gaps)
        exact = put_literals<sizeof(T)>(masks[first / chunk_length], exact, &values[first * size_]);
    });
  });
}

}  // namespace allfold::codec
