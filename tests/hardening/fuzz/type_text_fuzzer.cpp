// The libFuzzer target for --dtype and --fill. The text is read as both, the fill for every type.
#include <cstdlib>

#include "io/dtype.hpp"
#include "io/fill_value.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace allfold;
  const std::string text{data, data + size};
  try {
    const Scalar type = io::parse_dtype(text).type;
    if (io::parse_dtype(io::dtype_code(type)).type != type) std::abort();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::io) throw;
  }
  for (const char* code :
       {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"}) {
    try {
      const io::Cells fill = io::parse_fill_value(text, io::parse_dtype(code).type);
      io::Mask missing(1);
      io::flag_missing(fill, fill, missing);
      if (missing[0] == 0) std::abort();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_argument) throw;
    }
  }
  return 0;
}
