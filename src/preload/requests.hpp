#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "mpi/prepared_call.hpp"

namespace allfold::preload {

/// Stands for one of our calls. The program holds a persistent receive that is never started, which
/// every function of MPI accepts among others, and passes over. Tokens are used again but never
/// unlinked, so readers need no lock.
class Token {
 public:
  /// A token that is taken before the call starts, as nothing may fail after that.
  class Reservation {
   public:
    explicit Reservation(MPI_Comm comm);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() {
      if (token_ != nullptr) token_->give_back();
    }

    MPI_Request stand_for(Function function, std::shared_ptr<mpi::PreparedCall> call) noexcept;

   private:
    Token* token_;
  };

  /// Null if the request is not one of ours.
  static Token* of(MPI_Request request) {
    if (request == MPI_REQUEST_NULL) return nullptr;
    Token* token = chain_of(request).load(std::memory_order_acquire);
    while (token != nullptr && token->handle_.load(std::memory_order_relaxed) != request)
      token = token->next_in_chain_;
    return token;
  }
  /// For when MPI has ended.
  static void forget_all();

  /// The persistent ones, and all that have been started and not completed.
  static inline constinit std::atomic<std::size_t> persistent{0};
  static inline constinit std::atomic<std::size_t> active{0};

  [[nodiscard]] bool is_active() const { return is_active_; }
  /// Goes on with an active call, and gives whether it has ended.
  bool has_ended() {
    if (!has_ended_) go_on();
    return has_ended_;
  }

  // These give an MPI status, and have called the error handler.
  int start();
  /// For one that has ended. `request` becomes what the program's handle must become.
  int complete(MPI_Request& request);
  void free();

 private:
  static constexpr int chain_bits = 12;

  static std::atomic<Token*>& chain_of(MPI_Request request) {
    return chains[mpi::hash_handle<chain_bits>(request)];
  }
  static Token* make(MPI_Comm comm);
  void go_on();
  void give_back();

  static inline constinit std::array<std::atomic<Token*>, 1 << chain_bits> chains{};

  std::atomic<MPI_Request> handle_;
  Token* next_in_chain_ = nullptr;
  Token* next_spare_ = nullptr;
  bool is_on_own_communicator_ = false;
  bool is_active_ = false;
  bool has_ended_ = false;
  Function function_{};
  std::shared_ptr<mpi::PreparedCall> call_;
  std::exception_ptr failure_;
};

}  // namespace allfold::preload
