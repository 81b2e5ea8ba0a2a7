#include "engine/compression/streams.hpp"

#include <atomic>
#include <cstring>
#include <limits>

#include "engine/compression/poll.hpp"
#include "engine/network/executor.hpp"
#include "engine/payloads.hpp"
#include "memory/device/device_coder.hpp"
#include "memory/fill_payload.hpp"

namespace allfold::engine {
namespace {

constinit std::atomic<std::size_t> compressed_calls{0};
constinit std::atomic<std::size_t> bytes_sent{0};
constinit std::atomic<std::size_t> plain_bytes{0};

/// A stream means nothing to a rank with another bound, type or count, so each ends in a seal: a
/// hash of those, and of which call this is.
class BoundedCoder final : public StreamCoder {
 public:
  /// `gpu` does the work, unless it is -1. The streams lie in host memory either way.
  BoundedCoder(const codec::Grid& grid, BuiltinOp op, int threads, int gpu, std::uint64_t seal)
      : grid_{grid}, op_{op}, threads_{threads}, gpu_{gpu}, seal_{seal} {}

  [[nodiscard]] Bytes capacity(Count count) const override {
    const Bytes single = codec::max_stream_size(grid_, count);
    return (op_ == no_op ? single : std::max(single, codec::max_sum_size(grid_, count))) +
           Bytes{sizeof seal_};
  }
  [[nodiscard]] bool is_of_this_call(Stream stream) const override {
    return stream.size() >= sizeof seal_ &&
           std::memcmp(stream.last(sizeof seal_).data(), &seal_, sizeof seal_) == 0;
  }
  Bytes encode(const std::byte* units, Count count, Room out) const override {
    const std::span values{units, size(count)};
    return seal(out, gpu_ < 0 ? codec::encode(grid_, values, out, threads_)
                              : on_gpu(count).encode(values, out));
  }
  Bytes combine(Stream left, Stream right, Count count, Room out) const override {
    return seal(
        out, gpu_ < 0 ? codec::combine(grid_, op_, count, open(left), open(right), out, threads_)
                      : on_gpu(count).combine(op_, {open(left), true}, {open(right), true}, out));
  }
  Bytes combine_with_units(Stream stream, const std::byte* units, Count count,
                           Room out) const override {
    const std::span values{units, size(count)};
    return seal(
        out, gpu_ < 0 ? codec::combine_with_values(grid_, op_, open(stream), values, out, threads_)
                      : on_gpu(count).combine(op_, {open(stream), true}, {values, false}, out));
  }
  void decode(Stream stream, std::byte* units, Count count) const override {
    const std::span values{units, size(count)};
    gpu_ < 0 ? codec::decode(grid_, open(stream), values, threads_)
             : on_gpu(count).decode({open(stream), true}, values);
  }
  void decode_combined(Stream left, Stream right, std::byte* units, Count count) const override {
    const std::span values{units, size(count)};
    gpu_ < 0 ? codec::decode_combined(grid_, op_, open(left), open(right), values, threads_)
             : on_gpu(count).decode_combined(op_, {open(left), true}, {open(right), true}, values);
  }

 private:
  [[nodiscard]] memory::DeviceCoder on_gpu(Count count) const {
    return {gpu_, memory::Reach::Order::at_once, grid_, count};
  }
  [[nodiscard]] std::size_t size(Count count) const {
    return (count * size_of({grid_.scalar})).value();
  }
  [[nodiscard]] Bytes seal(Room out, Bytes written) const {
    std::memcpy(&out[written.value()], &seal_, sizeof seal_);
    return written + Bytes{sizeof seal_};
  }
  static Stream open(Stream stream) { return stream.first(stream.size() - sizeof seal_); }

  codec::Grid grid_;
  BuiltinOp op_;
  int threads_;
  int gpu_;
  std::uint64_t seal_;
};

/// The GPU whose codec can work straight on the call's buffers, or -1.
int gpu_for(const Payloads& plain, const Call& call) {
  const memory::StagedPayload* staged = plain.staged();
  if (staged == nullptr) return -1;
  for (const ConstBuffer& buffer : {call.send, ConstBuffer(call.receive)}) {
    if (!buffer.count.is_zero() && staged->inner().view(buffer) == nullptr) return -1;
  }
  for (const memory::Residence where : {staged->sides().send, staged->sides().receive}) {
    if (where.is_on_device()) return where.ordinal;
  }
  return -1;
}

}  // namespace

bool try_streams(Team& team, const Call& call, const Terms& terms, const Signature& signature,
                 bool polls) {
  Census census{.scalar = scalar_in(call), .whole = signature.whole};
  const bool has_floats = census.scalar != Scalar::none && census.scalar != Scalar::byte;
  Signature floats = signature;
  floats.element = {census.scalar};
  const Payloads plain{has_floats ? Form::elements : Form::bytes, floats, terms, call,
                       team.ranks()};

  const int gpu = has_floats ? gpu_for(plain, call) : -1;
  memory::Payload& payload = gpu < 0 ? plain.outermost() : plain.staged()->inner();
  if (polls) {
    const BoundedCoder sampler{grid_for(signature, census.scalar), no_op, 1, gpu, 0};
    census = take_poll(team, call, terms, signature, payload, sampler);
  }
  if (signature.client == Client::library && census.scalar == Scalar::byte)
    refuse_compressed_type();
  if (signature.client == Client::library && !census.ranks_agree) {
    fail(ErrorCode::mismatch,
         "the ranks disagree about a count or the options: with an error_bound, each must expect "
         "exactly what is sent");
  }
  const auto choice = plan_streams(team.facts(), signature, census);
  if (!choice) return false;

  team.begin_call(call.stamp.with(signature.size.value()));
  if (!has_floats) return true;  // This rank's shares are all empty.
  const BoundedCoder coder{
      grid_for(signature, census.scalar), signature.op.value_or(no_op), terms.options.threads, gpu,
      mix(mix(signature.hash(), team.calls()), static_cast<std::uint64_t>(census.scalar))};
  plain.use([&] {
    Cursor cursor{payload, call, team.rank(), team.ranks()};
    const Traffic traffic = execute(team, *choice, cursor, coder);
    ++compressed_calls;
    bytes_sent += traffic.sent;
    plain_bytes += traffic.plain;
  });
  return true;
}

codec::Grid grid_for(const Signature& signature, Scalar scalar) {
  const int operands = signature.op == sum ? signature.operands : 1;
  // The division shrinks the sum's error too.
  const double bound =
      std::min(signature.tolerance.bound.value_or(0) * (signature.averages ? operands : 1),
               std::numeric_limits<double>::max());
  std::optional<double> fill = signature.tolerance.fill;
  // A communicator may carry floats beside the doubles that its fill value is meant for.
  if (signature.client == Client::drop_in && fill && !memory::is_within_range(*fill, scalar))
    fill.reset();
  return {scalar, bound, fill, operands};
}

void refuse_compressed_type() {
  fail(ErrorCode::invalid_type,
       "error_bound needs data of one floating type of up to 64 bits, the same on all ranks");
}

Savings take_savings() {
  return {compressed_calls.exchange(0), {bytes_sent.exchange(0), plain_bytes.exchange(0)}};
}

}  // namespace allfold::engine
