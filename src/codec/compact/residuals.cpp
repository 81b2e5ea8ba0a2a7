#include "codec/compact/residuals.hpp"

#include "core/divide.hpp"

namespace allfold::codec {

// The last section may have three bytes for each value.
ResidualWriter::ResidualWriter(const CompactKernels& kernels, const Predictor& predictor,
                               std::size_t count)
    : kernels_{kernels},
      predictor_{predictor},
      widths_(divide_up(count, group_size)),
      memory_{widths_.size() * group_size * (residual_sections + 2)} {
  for (std::size_t section = 0; section < residual_sections; ++section)
    starts_[section] = cursors_[section] = memory_.data() + section * widths_.size() * group_size;
}

void ResidualWriter::add(Tops& tops, std::size_t count) {
  const std::size_t groups = divide_up(count, group_size);
  if (count % group_size != 0) {
    if (!std::exchange(tops.has_gaps, true)) tops.is_gap = {};
    std::fill_n(&tops.is_gap[count], groups * group_size - count, 1);
  }
  kernels_.pack(predictor_, tops, groups, history_.next(),
                &widths_[std::exchange(groups_, groups_ + groups)], cursors_);
}

void ResidualWriter::write(ByteWriter& writer) const {
  write_weights(predictor_, writer);
  writer.section(std::as_bytes(std::span{widths_}), ByteWriter::Content::noise);
  for (std::size_t section = 0; section < residual_sections; ++section)
    writer.section({starts_[section], cursors_[section]}, ByteWriter::Content::noise);
}

ResidualReader::ResidualReader(const CompactKernels& kernels, Lags lags, std::size_t count,
                               ByteReader& reader)
    : kernels_{kernels},
      predictor_{read_predictor(lags, reader)},
      widths_{reinterpret_cast<const std::uint8_t*>(reader.section(divide_up(count, group_size)))} {
  std::array<std::size_t, 256> groups_of_width{};
  for (const std::uint8_t width : std::span{widths_, divide_up(count, group_size)})
    ++groups_of_width[width];
  std::array<std::size_t, residual_sections> bits{};
  for (unsigned width = 1; width < groups_of_width.size(); ++width) {
    require_sound(width <= 32 || groups_of_width[width] == 0);
    bits.at(section_of(width)) += groups_of_width[width] * field_bits(width);
    bits.back() += groups_of_width[width] * (width > 8 ? width - 8 : 0);
  }
  for (std::size_t section = 0; section < residual_sections; ++section)
    cursors_[section] = reader.section(bits[section] * group_size / 8);
}

void ResidualReader::take(Tops& tops, std::size_t count) {
  const std::size_t groups = divide_up(count, group_size);
  kernels_.unpack(predictor_, tops, groups, history_.next(),
                  std::exchange(widths_, widths_ + groups), cursors_);
}

}  // namespace allfold::codec
