// Messages between nodes. A connection is made when it is first needed.
#include <algorithm>
#include <cstring>
#include <thread>
#include <vector>

#include "engine/agreement.hpp"
#include "fabric/fabric.hpp"
#include "fabric/ucx_library.hpp"

namespace allfold::fabric {
namespace {

using namespace std::chrono_literals;

class UcxFabric final : public Fabric {
 public:
  explicit UcxFabric(int ranks) : peers_(ranks) {
    const ucp_worker_params_t wishes{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                     .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucx_.check(ucx_.ucp_worker_create(ucx_.context, &wishes, &worker_), "make a worker");
  }
  UcxFabric(const UcxFabric&) = delete;
  UcxFabric& operator=(const UcxFabric&) = delete;

  ~UcxFabric() override {
    for (const Request& request : requests_) {
      if (request.is_receive()) ucx_.ucp_request_cancel(worker_, request.handle);
    }
    const ucp_request_param_t at_once{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                      .flags = UCP_EP_CLOSE_FLAG_FORCE};
    on_all_endpoints(ucx_.ucp_ep_close_nbx, at_once, 1s);
    for (const Request& request : requests_) ucx_.ucp_request_free(request.handle);
    ucx_.ucp_worker_destroy(worker_);
  }

  [[nodiscard]] std::vector<std::byte> address() const {
    ucp_address_t* address = nullptr;
    std::size_t length = 0;
    ucx_.check(ucx_.ucp_worker_get_address(worker_, &address, &length), "give its address");
    const auto* first = reinterpret_cast<const std::byte*>(address);
    std::vector<std::byte> copy(first, first + length);
    ucx_.ucp_worker_release_address(worker_, address);
    return copy;
  }

  /// Collective.
  void exchange_addresses(const engine::Startup& startup, std::vector<std::byte> own) {
    address_size_ = -engine::lowest_of(startup, -std::ssize(own));
    own.resize(address_size_);
    addresses_.resize(address_size_ * peers_.size());
    startup.allgather(own, addresses_.data());
  }

  void send(Transfer& transfer, int peer, Label label, std::span<const std::byte> data) override {
    transfer = {false, label, data.size()};
    if (is_gone(peer)) return;
    const ucp_request_param_t plain{};
    void* handle =
        ucx_.ucp_tag_send_nbx(peers_[peer].endpoint, data.data(), data.size(), label.bits, &plain);
    if (UCS_PTR_IS_PTR(handle)) return requests_.push_back({handle, &transfer, peer});
    end_send(transfer, peer, UCS_PTR_STATUS(handle));
  }

  void receive(Transfer& transfer, Pattern pattern, std::span<std::byte> room) override {
    transfer = {.size = room.size()};
    // Some versions leave out the sender of a message that is there at once.
    const ucp_request_param_t later{.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL};
    void* handle = ucx_.ucp_tag_recv_nbx(worker_, room.data(), room.size(), pattern.label.bits,
                                         pattern.mask, &later);
    if (UCS_PTR_IS_ERR(handle)) ucx_.check(UCS_PTR_STATUS(handle), "receive");
    if (const Request request{handle, &transfer, any}; !has_ended(request))
      requests_.push_back(request);
  }

  std::optional<Label> peek(Pattern pattern) override {
    ucp_tag_recv_info_t found{};
    if (ucx_.ucp_tag_probe_nb(worker_, pattern.label.bits, pattern.mask, 0, &found) == nullptr)
      return std::nullopt;
    return Label{found.sender_tag};
  }

  bool progress() override {
    const bool has_advanced = ucx_.ucp_worker_progress(worker_) != 0;
    return std::erase_if(requests_, [&](const Request& each) { return has_ended(each); }) != 0 ||
           has_advanced;
  }

  // Only a connection can break, so asking makes one.
  bool is_gone(int rank) override {
    Peer& peer = peers_[rank];
    if (peer.endpoint != nullptr || peer.is_gone) return peer.is_gone;
    const auto note_failure = [](void* failed, ucp_ep_h /*endpoint*/, ucs_status_t /*status*/) {
      static_cast<Peer*>(failed)->is_gone = true;
    };
    const ucp_ep_params_t wishes{
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = reinterpret_cast<const ucp_address_t*>(&addresses_[rank * address_size_]),
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {note_failure, &peer}};
    if (ucx_.ucp_ep_create(worker_, &wishes, &peer.endpoint) != UCS_OK) peer = {nullptr, true};
    return peer.is_gone;
  }

  [[nodiscard]] bool holds_back() const override { return true; }
  void flush(std::chrono::milliseconds limit) override {
    on_all_endpoints(ucx_.ucp_ep_flush_nbx, {}, limit);
  }

 private:
  struct Peer {
    ucp_ep_h endpoint = nullptr;
    bool is_gone = false;
  };

  struct Request {
    void* handle;
    Transfer* transfer;
    int addressee;

    [[nodiscard]] bool is_receive() const { return addressee == any; }
  };

  void end_send(Transfer& transfer, int peer, ucs_status_t status) {
    (status == UCS_OK ? transfer.has_ended : peers_[peer].is_gone) = true;
  }

  /// Frees the request if so.
  bool has_ended(const Request& request) {
    ucp_tag_recv_info_t message{};
    const ucs_status_t status = request.is_receive()
                                    ? ucx_.ucp_tag_recv_request_test(request.handle, &message)
                                    : ucx_.ucp_request_check_status(request.handle);
    if (status == UCS_INPROGRESS) return false;
    ucx_.ucp_request_free(request.handle);
    Transfer& transfer = *request.transfer;
    const Label label{message.sender_tag};
    if (!request.is_receive()) {
      end_send(transfer, request.addressee, status);
    } else if (status == UCS_OK) {
      transfer = {true, label, message.length};
    } else if (status == UCS_ERR_MESSAGE_TRUNCATED) {
      transfer = {true, label, std::max(message.length, transfer.size + 1)};
    } else if (std::cmp_less(label.source(), peers_.size())) {
      peers_[label.source()].is_gone = true;
    }
    return true;
  }

  void on_all_endpoints(decltype(&ucp_ep_flush_nbx) start, const ucp_request_param_t& parameters,
                        std::chrono::milliseconds limit) {
    std::vector<void*> handles;
    for (const Peer& peer : peers_) {
      void* handle = peer.endpoint != nullptr ? start(peer.endpoint, &parameters) : nullptr;
      if (UCS_PTR_IS_PTR(handle)) handles.push_back(handle);
    }
    const auto deadline = std::chrono::steady_clock::now() + limit;
    for (void* handle : handles) {
      while (ucx_.ucp_request_check_status(handle) == UCS_INPROGRESS &&
             std::chrono::steady_clock::now() < deadline) {
        if (ucx_.ucp_worker_progress(worker_) == 0) std::this_thread::sleep_for(100us);
      }
      ucx_.ucp_request_free(handle);
    }
  }

  const Ucx& ucx_ = ucx();
  ucp_worker_h worker_ = nullptr;
  std::vector<Peer> peers_;
  std::size_t address_size_ = 0;
  std::vector<std::byte> addresses_;
  std::vector<Request> requests_;
};

}  // namespace

std::unique_ptr<Fabric> connect_ucx(const engine::Startup& startup) {
  std::unique_ptr<UcxFabric> fabric;
  std::vector<std::byte> address;
  std::exception_ptr failure;
  try {
    fabric = std::make_unique<UcxFabric>(startup.ranks());
    address = fabric->address();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  const std::int64_t lacking =
      engine::lowest_of(startup, failure ? startup.rank() : startup.ranks());
  if (failure) std::rethrow_exception(failure);
  if (lacking < startup.ranks()) {
    fail(ErrorCode::network,
         "a group that spans nodes needs UCX, and rank {} cannot use it. That rank says why",
         lacking);
  }
  fabric->exchange_addresses(startup, std::move(address));
  return fabric;
}

}  // namespace allfold::fabric
