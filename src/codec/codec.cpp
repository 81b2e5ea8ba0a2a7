#include "codec/codec.hpp"

#include "codec/coder.hpp"
#include "kernels/target.hpp"

namespace allfold::codec {
namespace {

Coder active_coder(const Grid& grid, int threads) {
  return {grid, threads, kernels::active_target()};
}

}  // namespace

Bytes encode(const Grid& grid, Coder::Input values, Coder::Output out, int threads) {
  return active_coder(grid, threads).encode(values, out);
}

void decode(const Grid& grid, Coder::Input stream, Coder::Output values, int threads) {
  active_coder(grid, threads).decode(stream, values);
}

Bytes combine(const Grid& grid, BuiltinOp op, Count values, Coder::Input left, Coder::Input right,
              Coder::Output out, int threads) {
  return active_coder(grid, threads).combine(op, values, left, right, out);
}

Bytes combine_with_values(const Grid& grid, BuiltinOp op, Coder::Input stream, Coder::Input values,
                          Coder::Output out, int threads) {
  return active_coder(grid, threads).combine_with_values(op, stream, values, out);
}

void decode_combined(const Grid& grid, BuiltinOp op, Coder::Input left, Coder::Input right,
                     Coder::Output values, int threads) {
  active_coder(grid, threads).decode_combined(op, left, right, values);
}

}  // namespace allfold::codec
