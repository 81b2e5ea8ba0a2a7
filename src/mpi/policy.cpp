#include "mpi/policy.hpp"

#include <array>

#include "mpi/communicator_state.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

struct InfoKey {
  const char* name;
  std::optional<double> Policy::* member;
  std::optional<double> (*parse)(const char* name, const std::string& text);
};

constexpr auto info_keys = std::to_array<InfoKey>({
    {"allfold_error_bound", &Policy::reduction_bound, parse_bound},
    {"allfold_move_error_bound", &Policy::move_bound, parse_bound},
    {"allfold_alltoall_error_bound", &Policy::alltoall_bound, parse_bound},
    {"allfold_fill", &Policy::fill, parse_optional_number},
});

std::optional<std::string> value_of(const InfoKey& key, MPI_Info info) {
  if (info == MPI_INFO_NULL) return {};
  std::array<char, MPI_MAX_INFO_VAL + 1> text{};
  int is_present = 0;
  check(PMPI_Info_get(info, key.name, MPI_MAX_INFO_VAL, text.data(), &is_present));
  return is_present != 0 ? std::optional<std::string>{text.data()} : std::nullopt;
}

std::string text_of(const Policy& policy) {
  std::string text;
  for (const InfoKey& key : info_keys) {
    const std::optional<double> value = policy.*key.member;
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", key.name,
                        value ? fmt::format("{}", *value) : "off");
  }
  return text;
}

/// Collective. Throws `mismatch` on all ranks unless they all give the same text, and quotes two.
void require_same_text(const std::string& own, const Ranks& ranks) {
  using Text = std::array<char, 256>;
  Text text{};
  own.copy(text.data(), text.size() - 1);
  std::vector<Text> texts(ranks.ranks());
  ranks.allgather(std::as_bytes(std::span{text}), texts.data());
  for (int rank = 1; rank < ranks.ranks(); ++rank) {
    if (texts[rank] == texts[0]) continue;
    fail(ErrorCode::mismatch, "the ranks disagree: rank 0 has {}, but rank {} has {}",
         texts[0].data(), rank, texts[rank].data());
  }
}

}  // namespace

void apply_info(MPI_Comm comm, MPI_Info info) {
  CommunicatorState& state = CommunicatorState::of(comm);
  Policy policy = state.policy();
  int has_keys = 0;
  std::exception_ptr bad_value;
  try {
    for (const InfoKey& key : info_keys) {
      const auto text = value_of(key, info);
      if (!text) continue;
      has_keys = 1;
      if (state.is_inter()) {
        fail(ErrorCode::invalid_communicator, "{} cannot be set on an intercommunicator", key.name);
      }
      policy.*key.member = key.parse(key.name, *text);
    }
    if (policy.fill && settings().reproducible) {
      fail(ErrorCode::invalid_setting, "allfold_fill cannot be used with ALLFOLD_REPRODUCIBLE");
    }
  } catch (const Error&) {
    bad_value = std::current_exception();
  }
  if (!state.is_inter()) {
    check(PMPI_Allreduce(MPI_IN_PLACE, &has_keys, 1, MPI_INT, MPI_MAX, comm));
    try {
      if (has_keys != 0)
        require_same_text(bad_value ? "a bad info value" : text_of(policy), state.ranks());
    } catch (const Error&) {
      if (!bad_value) throw;
    }
  }
  if (bad_value) std::rethrow_exception(bad_value);
  state.set_policy(policy);
}

}  // namespace allfold::mpi
