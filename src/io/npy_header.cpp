#include "io/npy_header.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "io/dtype.hpp"

namespace allfold::io {
namespace {

constexpr std::size_t length_position = npy_magic.size() + 2;
constexpr std::size_t largest_header = std::size_t{1} << 20;

/// Reads the few kinds of Python literal that a header holds.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_{text} {}

  bool take(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) complain(fmt::format("'{}'", token));
  }

  void expect_end() {
    skip_blanks();
    if (!rest_.empty()) complain("nothing more");
  }

  /// Reads items with commas between them, and perhaps after them, up to `closer`.
  void items_until(std::string_view closer, auto read_item) {
    while (!take(closer)) {
      read_item();
      if (!take(",")) return expect(closer);
    }
  }

  std::string_view string() {
    take("u");  // Python 2 marked its Unicode strings.
    const bool is_quoted = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = is_quoted ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) complain("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (take("True")) return true;
    if (!take("False")) complain("True or False");
    return false;
  }

  std::size_t length() {
    skip_blanks();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc{} || value < 0) complain("a length from 0 to 2^63 - 1");
    rest_ = {end, rest_.end()};
    take("L");  // Python 2 marked its long integers.
    return static_cast<std::size_t>(value);
  }

 private:
  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  [[noreturn]] void complain(std::string_view expected) const {
    fail(ErrorCode::io, "the .npy header is damaged: expected {} at \"{}\"", expected,
         excerpt(rest_));
  }

  std::string_view rest_;
};

Dtype read_dtype(Literals& literals) {
  if (literals.take("[") || literals.take("(")) {
    fail(ErrorCode::io, "the dtype is structured: save each field as an array of its own");
  }
  return parse_dtype(literals.string());
}

Shape read_shape(Literals& literals) {
  Shape shape;
  literals.expect("(");
  literals.items_until(")", [&] {
    if (shape.size() == most_axes) fail(ErrorCode::io, "the shape has over {} axes", most_axes);
    shape.push_back(literals.length());
  });
  return shape;
}

NpyHeader parse_dictionary(std::string_view text) {
  std::optional<Dtype> dtype;
  std::optional<bool> is_fortran;
  std::optional<Shape> shape;
  Literals literals{text};
  literals.expect("{");
  literals.items_until("}", [&] {
    const std::string_view key = literals.string();
    literals.expect(":");
    if (key == "descr" && !dtype) {
      dtype = read_dtype(literals);
    } else if (key == "fortran_order" && !is_fortran) {
      is_fortran = literals.boolean();
    } else if (key == "shape" && !shape) {
      shape = read_shape(literals);
    } else {
      fail(ErrorCode::io, "the .npy header has an unknown or repeated key '{}'", excerpt(key));
    }
  });
  literals.expect_end();
  if (!dtype || !is_fortran || !shape) {
    fail(ErrorCode::io, "the .npy header lacks descr, fortran_order or shape");
  }
  return {{dtype->type, *shape, *is_fortran ? Order::fortran : Order::c}, dtype->byte_order};
}

void require_bytes(std::string_view bytes, std::size_t count) {
  if (bytes.size() < count) {
    fail(ErrorCode::io, "the file is truncated: it ends in the .npy header, after {} bytes",
         bytes.size());
  }
}

std::size_t dictionary_position(std::string_view bytes) {
  if (!npy_magic.starts_with(bytes.substr(0, npy_magic.size()))) {
    fail(ErrorCode::io, "this is not a .npy file");
  }
  require_bytes(bytes, npy_prefix_size);
  const auto major = static_cast<unsigned char>(bytes[npy_magic.size()]);
  const auto minor = static_cast<unsigned char>(bytes[npy_magic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail(ErrorCode::io, ".npy version {}.{} is unknown: 1.0, 2.0 and 3.0 can be read", major,
         minor);
  }
  return length_position + (major == 1 ? 2 : 4);
}

}  // namespace

Bytes npy_header_size(std::string_view bytes) {
  const std::size_t start = dictionary_position(bytes);
  std::size_t length = 0;
  for (std::size_t at = start; at > length_position; --at) {
    length = (length << 8) | static_cast<unsigned char>(bytes[at - 1]);
  }
  if (start + length > largest_header) {
    fail(ErrorCode::io, "the .npy header claims {} bytes, but the limit is 1 MiB", start + length);
  }
  return Bytes{start + length};
}

NpyHeader parse_npy_header(std::string_view bytes) {
  const Bytes size = npy_header_size(bytes);
  require_bytes(bytes, size.value());
  NpyHeader header =
      parse_dictionary(bytes.substr(0, size.value()).substr(dictionary_position(bytes)));
  header.size = size;
  data_size(header.array);  // Refuses a shape that overflows.
  return header;
}

std::string format_npy_header(const ArrayInfo& array) {
  constexpr std::size_t alignment = 64;
  std::string text =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}", dtype_code(array.type),
                  array.order == Order::fortran ? "True" : "False", to_string(array.shape));
  const std::size_t unpadded = length_position + 2 + text.size() + 1;
  text.append((alignment - unpadded % alignment) % alignment, ' ').push_back('\n');

  const auto length = narrow<std::uint16_t>(text.size(), "the .npy header's length");
  const std::string version_and_length{1, 0, static_cast<char>(length),
                                       static_cast<char>(length >> 8)};
  return fmt::format("{}{}{}", npy_magic, version_and_length, text);
}

}  // namespace allfold::io
