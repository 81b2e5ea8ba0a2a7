#include "group/transport.hpp"

#include <bitset>
#include <climits>

namespace allfold::group {
namespace {

class FabricTransport final : public engine::Transport {
 public:
  FabricTransport(Messenger& messenger, std::function<void()> give_up)
      : messenger_{messenger}, give_up_{std::move(give_up)} {}

  [[nodiscard]] int largest_tag() const override { return INT_MAX; }

  void send(int slot, int peer, std::span<const std::byte> data, int tag) override {
    peers_[slot] = peer;
    messenger_.use([&](fabric::Fabric& fabric) {
      fabric.send(transfers_[slot], peer, {lane, messenger_.rank(), tag}, data);
    });
  }

  bool try_receive(int slot, int peer, std::span<std::byte> room, int tag) override {
    static_assert(any_tag == fabric::any);
    const fabric::Pattern pattern{lane, peer, tag};
    peers_[slot] = peer;
    const bool has_come = messenger_.use([&](fabric::Fabric& fabric) {
      return fabric.peek(pattern) && (fabric.receive(transfers_[slot], pattern, room), true);
    });
    return note_look(slot, has_come);
  }

  void expect_short(int slot, int peer, std::span<std::byte> room, int tag) override {
    peers_[slot] = peer;
    messenger_.use(
        [&](fabric::Fabric& fabric) { fabric.receive(transfers_[slot], {lane, peer, tag}, room); });
  }

  std::optional<Envelope> test(int slot) override {
    const fabric::Transfer transfer =
        messenger_.use([&](fabric::Fabric& /*fabric*/) { return transfers_[slot]; });
    if (!note_look(slot, transfer.has_ended)) return std::nullopt;
    return Envelope{transfer.label.tag(), transfer.size};
  }

  std::optional<int> peek(int peer) override {
    const auto label = messenger_.use(
        [&](fabric::Fabric& fabric) { return fabric.peek({lane, peer, fabric::any}); });
    return label ? std::optional{label->tag()} : std::nullopt;
  }

  // The messenger throws for a rank that has given up, with its reason.
  std::optional<int> find_quitter() override {
    for (int slot = 0; slot < slot_count; ++slot) {
      if (is_awaited_[slot]) messenger_.require_present(peers_[slot]);
    }
    return std::nullopt;
  }

  void give_up() noexcept override { give_up_(); }

 private:
  static constexpr fabric::Lane lane = fabric::Lane::collectives;

  bool note_look(int slot, bool has_found) {
    is_awaited_[slot] = !has_found;
    if (!has_found) messenger_.progress();
    return has_found;
  }

  Messenger& messenger_;
  std::function<void()> give_up_;
  std::array<fabric::Transfer, slot_count> transfers_;
  std::array<int, slot_count> peers_{};
  std::bitset<slot_count> is_awaited_;
};

}  // namespace

std::unique_ptr<engine::Transport> make_transport(Messenger& messenger,
                                                  std::function<void()> give_up) {
  return std::make_unique<FabricTransport>(messenger, std::move(give_up));
}

}  // namespace allfold::group
