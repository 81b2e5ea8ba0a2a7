#include "preload/requests.hpp"

#include <mutex>

#include "mpi/private_self.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {
namespace {

constinit std::mutex tokens_mutex;
constinit Token* first_spare = nullptr;

}  // namespace

Token::Reservation::Reservation(MPI_Comm comm) {
  std::unique_lock lock{tokens_mutex};
  token_ = first_spare;
  if (token_ != nullptr) first_spare = token_->next_spare_;
  lock.unlock();
  if (token_ == nullptr) token_ = make(comm);
}

// Without a world there is only the program's communicator, which a spare token would keep alive.
Token* Token::make(MPI_Comm comm) {
  auto fresh = std::make_unique<Token>();
  const MPI_Comm own = mpi::private_self();
  MPI_Request handle = MPI_REQUEST_NULL;
  mpi::check(
      PMPI_Recv_init(nullptr, 0, MPI_BYTE, 0, 0, own != MPI_COMM_NULL ? own : comm, &handle));

  const std::scoped_lock lock{tokens_mutex};
  std::atomic<Token*>& chain = chain_of(handle);
  Token* token = chain.load();
  while (token != nullptr && token->handle_ != MPI_REQUEST_NULL) token = token->next_in_chain_;
  if (token == nullptr) {
    fresh->handle_ = MPI_REQUEST_NULL;
    fresh->next_in_chain_ = chain.load();
    chain = token = fresh.release();
  }
  token->is_on_own_communicator_ = own != MPI_COMM_NULL;
  token->handle_ = handle;
  return token;
}

MPI_Request Token::Reservation::stand_for(Function function,
                                          std::shared_ptr<mpi::PreparedCall> call) noexcept {
  Token& token = *std::exchange(token_, nullptr);
  token.function_ = function;
  token.call_ = std::move(call);
  token.is_active_ = token.call_->checked().terms.timing == Timing::nonblocking;
  token.has_ended_ = false;
  ++(token.is_active_ ? active : persistent);
  return token.handle_.load(std::memory_order_relaxed);
}

void Token::give_back() {
  call_ = nullptr;
  if (!is_on_own_communicator_) {
    MPI_Request handle = handle_.exchange(MPI_REQUEST_NULL);
    PMPI_Request_free(&handle);
    return;
  }
  const std::scoped_lock lock{tokens_mutex};
  next_spare_ = std::exchange(first_spare, this);
}

void Token::forget_all() {
  const std::scoped_lock lock{tokens_mutex};
  // The handles of their calls went with MPI, and must not be freed.
  for (std::atomic<Token*>& chain : chains) chain = nullptr;
  first_spare = nullptr;
  persistent = active = 0;
}

void Token::go_on() {
  try {
    has_ended_ = call_->progress();
  } catch (...) {
    has_ended_ = true;
    failure_ = std::current_exception();
  }
}

int Token::start() {
  try {
    if (is_active_) {
      throw mpi::MpiError{MPI_ERR_REQUEST, false};
    }
    call_->start();
    is_active_ = true;
    has_ended_ = false;
    ++active;
    return MPI_SUCCESS;
  } catch (...) {
    return raise_current_error(name_of(function_), call_->communicator());
  }
}

int Token::complete(MPI_Request& request) {
  int status = MPI_SUCCESS;
  try {
    if (failure_) [[unlikely]]
      std::rethrow_exception(std::exchange(failure_, nullptr));
  } catch (...) {
    status = raise_current_error(name_of(function_), call_->communicator());
  }
  is_active_ = false;
  --active;
  if (call_->checked().terms.timing == Timing::nonblocking) {
    request = MPI_REQUEST_NULL;
    give_back();
  }
  return status;
}

void Token::free() {
  if (call_->checked().terms.timing == Timing::persistent) --persistent;
  const bool is_in_use = is_active_ && !has_ended();
  if (std::exchange(is_active_, false)) --active;
  failure_ = nullptr;
  // To free an active collective is erroneous, but MPICH lets it pass. Its memory must then stay.
  if (!is_in_use) give_back();
}

}  // namespace allfold::preload
