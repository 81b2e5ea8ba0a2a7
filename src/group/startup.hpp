#pragma once

#include "engine/transport.hpp"

namespace allfold::group {

/// The engine's set-up, over any allgather.
class Members final : public engine::Startup {
 public:
  /// `all` has room for every rank's bytes.
  using Allgather = std::function<void(std::span<const std::byte> own, void* all)>;

  Members(int rank, int ranks, int rank_in_job);

  [[nodiscard]] std::uint64_t host() const override { return host_; }
  [[nodiscard]] bool is_thread_safe() const override { return true; }
  /// The messenger's own thread keeps the program's messages moving.
  [[nodiscard]] std::function<void()> make_progress_function() const override {
    return [] {};
  }
  void keep_lowest(std::span<std::int64_t> values) const override;
  void allgather(std::span<const std::byte> own, void* all) const override { gather(own, all); }
  [[nodiscard]] std::unique_ptr<engine::Transport> open_transport() const override {
    return transport();
  }

  Allgather gather;
  std::function<std::unique_ptr<engine::Transport>()> transport;

 private:
  std::uint64_t host_;
};

}  // namespace allfold::group
