#pragma once

#include "engine/team.hpp"
#include "group/array_call.hpp"
#include "group/messenger.hpp"
#include "group/startup.hpp"
#include "group/work_queue.hpp"

namespace allfold::group {

/// The ranks of a process group. Any thread may use it. Once a call has failed after its start, all
/// calls on all ranks throw `network` with that reason.
class Group {
 public:
  struct Place {
    int rank;
    int ranks;
    int rank_in_job;
  };

  /// Collective. `allgather` is used only until this returns.
  Group(Place place, Members::Allgather allgather, Seconds timeout, InterruptCheck is_interrupted);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  [[nodiscard]] int rank() const { return members_.rank(); }
  [[nodiscard]] int ranks() const { return members_.ranks(); }
  Messenger& messenger() { return *messenger_; }
  WorkQueue& queue() { return queue_; }

  /// Without a timeout, the group's holds.
  void run(ArrayCall call, std::optional<Seconds> timeout = {});
  std::shared_ptr<Work> start(ArrayCall call, std::optional<Seconds> timeout = {});
  /// Gives false if the limit has passed, which leaves the work going on. Throws its failure.
  bool wait(Work& work, std::optional<Seconds> limit = {});

  /// Lets the collectives that have started end, and frees all that the group holds.
  void close();
  /// The same, but those calls fail, and the other ranks hear why.
  void abort(const std::string& reason);

 private:
  void perform(ArrayCall& call, std::optional<Seconds> timeout);
  void follow_route(ArrayCall& call);
  void keep_waiting(int peer, bool is_first_look);
  [[noreturn]] void refuse_lateness();
  std::exception_ptr give_up();

  InterruptCheck is_interrupted_;
  Members members_;
  std::unique_ptr<Messenger> messenger_;
  std::unique_ptr<engine::Team> team_;

  // Of the call whose turn it is.
  const ArrayCall* current_ = nullptr;
  Seconds timeout_{};
  std::optional<Patience> patience_;
  bool has_called_the_roll_ = false;

  WorkQueue queue_{is_interrupted_};
};

}  // namespace allfold::group
