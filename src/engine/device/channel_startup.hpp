#pragma once

#include "engine/transport.hpp"
#include "memory/plain_payload.hpp"
#include "node/collectives.hpp"

namespace allfold::engine {

/// The ranks of a node's channel. Unlike the program's communicator, that is there for a call in
/// the background too.
class ChannelStartup final : public Startup {
 public:
  explicit ChannelStartup(node::Channel& channel)
      : Startup{channel.rank(), channel.ranks()}, channel_{channel} {}

  [[nodiscard]] std::uint64_t host() const override { return 0; }
  [[nodiscard]] bool is_thread_safe() const override { return true; }
  [[nodiscard]] std::function<void()> make_progress_function() const override {
    return [] {};
  }
  [[nodiscard]] std::unique_ptr<Transport> open_transport() const override { return nullptr; }

  void keep_lowest(std::span<std::int64_t> values) const override {
    const Buffer buffer{values.data(), Count{values.size()}, &integer_};
    memory::ElementPayload payload{min, element_of<std::int64_t>};
    node::try_perform(
        channel_, payload,
        {.kind = Collective::allreduce, .send = buffer, .receive = buffer, .in_place = true});
  }

  void allgather(std::span<const std::byte> own, void* all) const override {
    const Count size{own.size()};
    Call call{Collective::allgather,
              0,
              {own.data(), size, &layout_of_bytes()},
              {all, size.times(ranks()), &layout_of_bytes()}};
    call.receive_shares = Shares{size};
    memory::BytePayload payload;
    node::try_perform(channel_, payload, call);
  }

 private:
  node::Channel& channel_;
  Layout integer_ = Layout::of(element_of<std::int64_t>);
};

}  // namespace allfold::engine
