#include "mpi/diagnosis/settings_vote.hpp"

#include <algorithm>

#include "core/settings.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi::diagnosis {
namespace {

constexpr auto protocol_settings = std::to_array<std::string_view>(
    {"ALLFOLD_REPRODUCIBLE", "ALLFOLD_ALGORITHM", "ALLFOLD_PRETEND_NODES", "ALLFOLD_CHECK",
     "ALLFOLD_DISABLE", "ALLFOLD_TIMEOUT", "ALLFOLD_CUDA_IPC", "ALLFOLD_ERROR_BOUND",
     "ALLFOLD_MOVE_ERROR_BOUND", "ALLFOLD_ALLTOALL_ERROR_BOUND", "ALLFOLD_COMPRESS_ALWAYS",
     "ALLFOLD_COUNT_LIMIT"});

std::string value_in(const std::vector<SettingDescription>& rows, std::string_view name) {
  return std::ranges::find(rows, name, &SettingDescription::name)->value;
}

}  // namespace

SettingsVote::SettingsVote(MPI_Comm comm, const Roster& roster)
    : roster_{roster}, ballots_(roster.size()) {
  static const Ballot ballot = [] {
    static_assert(protocol_settings.size() == Ballot{}.size());
    Settings values = settings();
    // Ranks may wait for different times, as long as all take part.
    if (values.timeout.count() > 0) values.timeout = std::chrono::seconds{1};
    const auto rows = describe(values);
    Ballot hashes{};
    std::ranges::transform(protocol_settings, hashes.begin(), [&](std::string_view name) {
      return std::hash<std::string>{}(value_in(rows, name));
    });
    return hashes;
  }();
  own_ = ballot;
  check(PMPI_Iallgather(&own_, sizeof own_, MPI_BYTE, ballots_.data(), sizeof own_, MPI_BYTE, comm,
                        &request_));
}

bool SettingsVote::is_over() {
  if (request_ == MPI_REQUEST_NULL) return true;
  int done = 0;
  check(PMPI_Test(&request_, &done, MPI_STATUS_IGNORE));
  if (done != 0) count();
  return done != 0;
}

void SettingsVote::wait() {
  check(PMPI_Wait(&request_, MPI_STATUS_IGNORE));
  count();
}

void SettingsVote::count() const {
  for (std::size_t row = 0; row < own_.size(); ++row) {
    std::vector<int> alike;
    std::vector<int> others;
    for (int process = 0; process < roster_.size(); ++process) {
      (ballots_[process][row] == own_[row] ? alike : others).push_back(process);
    }
    if (others.empty()) continue;
    fail(ErrorCode::invalid_setting,
         "{} must be the same on all ranks: it is '{}' on {}, but not on {}",
         protocol_settings[row], value_in(describe(settings()), protocol_settings[row]),
         roster_.name(alike), roster_.name(others));
  }
}

void require_same_settings(MPI_Comm comm) {
  int rank = 0;
  int size = 0;
  check(PMPI_Comm_rank(comm, &rank));
  check(PMPI_Comm_size(comm, &size));
  SettingsVote{comm, {rank, size}}.wait();
}

}  // namespace allfold::mpi::diagnosis
