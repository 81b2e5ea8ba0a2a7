#pragma once

#include <vector>

#include "allfold/communicator.hpp"
#include "allfold/epoch.hpp"

namespace allfold {

enum class Lock : bool { shared, exclusive };

/// How long an operation may use the caller's buffers.
enum class Buffers : bool {
  returned,  ///< Until the call returns. A result is there at once.
  lent,      ///< Until the epoch ends or is flushed, as in MPI. Long operations can be faster so.
};

namespace detail {

/// What every `Window` has, whatever its items: the epochs, and the operations with MPI's
/// arguments in MPI's order. A displacement counts the target's items.
class ALLFOLD_API RawWindow {
 public:
  RawWindow(const RawWindow&) = delete;
  RawWindow& operator=(const RawWindow&) = delete;

  /// Collective at both ends. Any rank may access any other.
  Epoch fence();
  /// Exposes this rank's part to `origins`. It ends when each of them has ended its `start`.
  Epoch post(const std::vector<int>& origins);
  /// Accesses `targets`, each of which must `post` to this rank.
  Epoch start(const std::vector<int>& targets);
  /// Accesses a target that takes no part.
  Epoch lock(int target, Lock kind = Lock::shared);
  /// A shared lock on every rank.
  Epoch lock_all();

  /// Under a lock, completes this rank's operations on one target, or on all.
  void flush(int target);
  void flush();

  /// Collective. It does what the destructor would, and reports errors. No epoch may be open.
  void free();

  void accumulate(const void* origin, std::size_t origin_count, const AnyType& origin_type,
                  int target, std::ptrdiff_t displacement, std::size_t target_count,
                  const AnyType& target_type, const AnyOp& op, Buffers buffers = Buffers::returned);

  void get_accumulate(const void* origin, std::size_t origin_count, const AnyType& origin_type,
                      void* result, std::size_t result_count, const AnyType& result_type,
                      int target, std::ptrdiff_t displacement, std::size_t target_count,
                      const AnyType& target_type, const AnyOp& op,
                      Buffers buffers = Buffers::returned);

  void fetch_and_op(const void* origin, void* result, const AnyType& type, int target,
                    std::ptrdiff_t displacement, const AnyOp& op,
                    Buffers buffers = Buffers::returned);

  void compare_and_swap(const void* origin, const void* compare, void* result, const AnyType& type,
                        int target, std::ptrdiff_t displacement,
                        Buffers buffers = Buffers::returned);

 protected:
  /// Over allocated memory, in which each item is a copy of `initial`.
  RawWindow(const Communicator& comm, std::size_t count, std::size_t item_size,
            const void* initial);
  RawWindow(const Communicator& comm, void* base, std::size_t count, std::size_t item_size);
  RawWindow(RawWindow&&) noexcept = default;
  RawWindow& operator=(RawWindow&&) noexcept = default;
  ~RawWindow() = default;

  /// Empty once the window is freed or moved from.
  [[nodiscard]] std::span<std::byte> bytes() const;

 private:
  std::shared_ptr<WindowCore> core_;
};

}  // namespace detail
}  // namespace allfold
