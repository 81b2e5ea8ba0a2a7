#include "mpi/startup.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <mutex>

#include "engine/topology.hpp"
#include "mpi/flat_buffer.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/private_self.hpp"
#include "mpi/progress.hpp"
#include "mpi/transport.hpp"

namespace allfold::mpi {
namespace {

int ask(int (*question)(MPI_Comm, int*), MPI_Comm comm) {
  int answer = 0;
  check(question(comm, &answer));
  return answer;
}

/// This process's rank in the job. A program that uses sessions has no world to ask.
int rank_in_job() {
  int rank = getpid();
  if (world_is_running()) {
    check(PMPI_Comm_rank(MPI_COMM_WORLD, &rank));
    return rank;
  }
  for (const char* name : {"PMIX_RANK", "PMI_RANK"}) {
    if (const char* text = std::getenv(name))
      return static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, long{INT_MAX}));
  }
  return rank;
}

bool has_a_context_to_spare() {
  static std::mutex in_use;
  const std::scoped_lock lock{in_use};
  MPI_Comm trial = MPI_COMM_NULL;
  return private_self() == MPI_COMM_NULL || (PMPI_Comm_dup(private_self(), &trial) == MPI_SUCCESS &&
                                             PMPI_Comm_free(&trial) == MPI_SUCCESS);
}

int largest_tag_here() {
  constexpr int promised = 32767;
  const int* largest = nullptr;
  int is_set = 0;
  if (world_is_running())
    check(PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&largest), &is_set));
  return is_set != 0 ? *largest : promised;
}

}  // namespace

Ranks::Ranks(MPI_Comm comm, Votes votes)
    : Startup{ask(PMPI_Comm_rank, comm), ask(PMPI_Comm_size, comm)}, comm_{comm}, votes_{votes} {}

// Unlike MPI_Comm_split_type, this takes no context id, of which MPICH has few.
std::uint64_t Ranks::host() const {
  static const std::uint64_t identity = [] {
    std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
    int length = 0;
    check(PMPI_Get_processor_name(name.data(), &length));
    return engine::identify_host(name.data(), rank_in_job());
  }();
  return identity;
}

bool Ranks::is_thread_safe() const {
  int level = MPI_THREAD_SINGLE;
  if (world_is_running()) check(PMPI_Query_thread(&level));
  return level == MPI_THREAD_MULTIPLE;
}

bool Ranks::moves_device_memory() const {
  return mpi_is_cuda_aware() && memory::device() != nullptr;
}

std::function<void()> Ranks::make_progress_function() const {
  return [progress = std::make_shared<Progress>()] { progress->poke(); };
}

void Ranks::keep_lowest(std::span<std::int64_t> values) const {
  const int count = narrow<int>(values.size());
  if (votes_ == Votes::block)
    return check(PMPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT64_T, MPI_MIN, comm_));
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Iallreduce(MPI_IN_PLACE, values.data(), count, MPI_INT64_T, MPI_MIN, comm_, &request));
  for (node::Yielder yielder; !has_completed(request);) yielder.give_way();
}

void Ranks::allgather(std::span<const std::byte> own, void* all) const {
  const int size = narrow<int>(own.size());
  check(PMPI_Allgather(own.data(), size, MPI_BYTE, all, size, MPI_BYTE, comm_));
}

std::unique_ptr<engine::Transport> Ranks::open_transport() const {
  const auto largest_tag = narrow<int>(lowest_of(*this, largest_tag_here()));
  const MPI_Comm twin = create_twin(comm_);
  return twin != MPI_COMM_NULL ? make_transport(twin, largest_tag) : nullptr;
}

// A failure to make the twin is not the user's error. But on MPICH, what looks like the fatal
// handler may be none, which no call can restore. There we ask beforehand.
MPI_Comm create_twin(MPI_Comm parent) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  check(PMPI_Comm_get_errhandler(parent, &handler));
  const bool swaps = !is_mpich || parent == MPI_COMM_WORLD || handler != MPI_ERRORS_ARE_FATAL;
  MPI_Comm twin = MPI_COMM_NULL;
  if (!is_mpich || all_agree(Ranks{parent}, swaps || has_a_context_to_spare())) {
    MPI_Group group = MPI_GROUP_NULL;
    check(PMPI_Comm_group(parent, &group));
    if (swaps) PMPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    if (PMPI_Comm_create(parent, group, &twin) != MPI_SUCCESS) twin = MPI_COMM_NULL;
    if (swaps) PMPI_Comm_set_errhandler(parent, handler);
    PMPI_Group_free(&group);
  }
  PMPI_Errhandler_free(&handler);
  if (twin != MPI_COMM_NULL) PMPI_Comm_set_errhandler(twin, MPI_ERRORS_RETURN);
  return twin;
}

}  // namespace allfold::mpi
