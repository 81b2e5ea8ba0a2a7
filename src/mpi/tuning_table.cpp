#include "mpi/tuning_table.hpp"

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "allfold/version.hpp"
#include "core/settings.hpp"
#include "mpi/startup.hpp"
#include "mpi/status.hpp"
#include "node/grid.hpp"

namespace allfold::mpi {
namespace {

/// Set once, and never destroyed: a program may call MPI from an exit handler.
constinit std::atomic<const std::string*> world_table{nullptr};

std::string read_checked(const std::string& path) {
  // Opening a pipe would wait for ever.
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
    fail(ErrorCode::io, "cannot read it: {}", error ? error.message() : "it is no regular file");
  }
  std::ifstream file{path, std::ios::binary};
  if (!file) fail(ErrorCode::io, "cannot read it: {}", std::strerror(errno));
  std::string text(schedule::longest_tuning_text + 1, '\0');
  file.read(text.data(), std::ssize(text));
  const schedule::Tuning table =
      schedule::parse_tuning(std::string_view{text}.substr(0, file.gcount()));
  schedule::require_origin(table.origin, this_origin());
  text.resize(file.gcount());
  text.shrink_to_fit();
  return text;
}

}  // namespace

schedule::Origin this_origin() { return {std::string{version()}, mpi_library(), node::cpu_name()}; }

std::shared_ptr<const schedule::Tuning> share_table(MPI_Comm comm) {
  const std::string* adopted = world_table;
  const std::optional<std::string>& path = settings().tuning;
  constexpr int nobody = std::numeric_limits<int>::max();
  int rank = 0;
  check(PMPI_Comm_rank(comm, &rank));
  const auto reader =
      narrow<int>(lowest_of(Ranks{comm}, adopted != nullptr || path ? rank : nobody));
  if (reader == nobody) return nullptr;

  std::string text;  // The table, or why there is none.
  bool is_good = true;
  allocate_everywhere(Ranks{comm}, [&] {
    try {
      if (rank == reader) text = adopted != nullptr ? *adopted : read_checked(path.value_or(""));
    } catch (const Error& error) {
      text =
          fmt::format("ALLFOLD_TUNING on rank {}: {}: {}", rank, path.value_or(""), error.what());
      is_good = false;
    }
  });
  std::array heading{narrow<int>(text.size()), is_good ? 1 : 0};
  check(PMPI_Bcast(heading.data(), heading.size(), MPI_INT, reader, comm));
  allocate_everywhere(Ranks{comm}, [&] { text.resize(heading[0]); });
  check(PMPI_Bcast(text.data(), heading[0], MPI_CHAR, reader, comm));
  if (heading[1] == 0) fail(ErrorCode::invalid_setting, "{}", text);
  std::shared_ptr<const schedule::Tuning> table;
  allocate_everywhere(Ranks{comm}, [&] {
    table = std::make_shared<const schedule::Tuning>(schedule::parse_tuning(text));
    if (comm == MPI_COMM_WORLD && adopted == nullptr) world_table = new std::string{text};
  });
  return table;
}

std::shared_ptr<const schedule::Tuning> table_for(MPI_Comm comm, int nodes) {
  auto table = share_table(comm);
  int rank = 0;
  int ranks = 0;
  check(PMPI_Comm_rank(comm, &rank));
  check(PMPI_Comm_size(comm, &ranks));
  if (!table || (table->ranks == ranks && table->nodes == nodes)) return table;
  if (comm == MPI_COMM_WORLD && rank == 0) {
    fmt::print(stderr,
               "allfold: ALLFOLD_TUNING: the table is for ranks={} nodes={}, but the world has "
               "ranks={} nodes={}, so it keeps the defaults\n",
               table->ranks, table->nodes, ranks, nodes);
  }
  return nullptr;
}

}  // namespace allfold::mpi
