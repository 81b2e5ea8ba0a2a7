#include "codec/compact/sections.hpp"

#include <zstd.h>

#include <algorithm>
#include <utility>

namespace allfold::codec {
namespace {

/// One for each thread, as making one takes longer than a short section.
template <auto create, auto destroy>
auto* zstd_context() {
  thread_local const std::unique_ptr<std::remove_pointer_t<decltype(create())>, decltype(destroy)>
      context{create(), destroy};
  if (!context) throw std::bad_alloc{};
  return context.get();
}

}  // namespace

void ByteWriter::number(std::uint64_t value) {
  for (; value >= 128; value >>= 7) bytes_.push_back(static_cast<std::byte>(value | 128));
  bytes_.push_back(static_cast<std::byte>(value));
}

void ByteWriter::section(std::span<const std::byte> plain, Content content) {
  if (plain.empty()) return;
  ZSTD_CCtx* context = zstd_context<ZSTD_createCCtx, ZSTD_freeCCtx>();
  ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, 0);
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
  if (content == Content::noise) {
    // Short matches in noise cost more than its Huffman codes, and take time to find.
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 8);
  }
  const std::size_t room = ZSTD_compressBound(plain.size());
  const Scratch packed{room};
  const std::size_t size = ZSTD_compress2(context, packed.data(), room, plain.data(), plain.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc{};
  const bool pays = size < plain.size() - plain.size() / 128;
  number(pays ? size : 0);
  append(pays ? std::span<const std::byte>{packed.data(), size} : plain);
}

std::uint64_t ByteReader::number() {
  std::uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    require_sound(shift < 64);
    const auto byte = std::to_integer<std::uint64_t>(bytes(1)[0]);
    value |= byte % 128 << shift;
    if (byte < 128) return value;
  }
}

std::span<const std::byte> ByteReader::bytes(std::size_t count) {
  require_sound(count <= rest_.size());
  return std::exchange(rest_, rest_.subspan(count)).first(count);
}

const std::byte* ByteReader::section(std::size_t size) {
  std::byte* plain = inflated_.emplace_back(size).data();
  section_into({plain, size});
  return plain;
}

void ByteReader::section_into(std::span<std::byte> plain) {
  if (plain.empty()) return;
  const std::size_t stored = number();
  if (stored == 0) return void(std::ranges::copy(bytes(plain.size()), plain.begin()));
  ZSTD_DCtx* context = zstd_context<ZSTD_createDCtx, ZSTD_freeDCtx>();
  require_sound(ZSTD_decompressDCtx(context, plain.data(), plain.size(), bytes(stored).data(),
                                    stored) == plain.size());
}

}  // namespace allfold::codec
