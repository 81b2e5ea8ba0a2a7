#include "cluster.hpp"

#include <mpi.h>

#include <simgrid/s4u.hpp>
#include <string>

/// SimGrid exports this, but installs no header for it.
class simgrid::smpi::Comm {
 public:
  void set_leaders_comm(Comm* leaders);
};

namespace scale {
namespace {

namespace s4u = simgrid::s4u;

constexpr unsigned nodes_per_switch = 32;
constexpr double link_bytes_per_second = 100e9 / 8;
constexpr double link_latency = 0.5e-6;
constexpr double combined_bytes_per_second = 20e9;

s4u::BarrierPtr everyone;

void build_fat_tree(unsigned nodes) {
  const auto add_node = [](s4u::NetZone* zone, const std::vector<unsigned long>& /*place*/,
                           unsigned long number) {
    const s4u::Host* host = zone->create_host(std::to_string(number), 1e9)->seal();
    return std::pair<simgrid::kernel::routing::NetPoint*, simgrid::kernel::routing::NetPoint*>{
        host->get_netpoint(), nullptr};
  };
  const unsigned switches = (nodes + nodes_per_switch - 1) / nodes_per_switch;
  s4u::create_fatTree_zone("cluster", nullptr,
                           {2, {nodes_per_switch, switches}, {1, nodes_per_switch}, {1, 1}},
                           s4u::ClusterCallbacks{add_node}, link_bytes_per_second, link_latency,
                           s4u::Link::SharingPolicy::SPLITDUPLEX)
      ->seal();
}

}  // namespace

void start_simulator(int& argc, char** argv) {
  xbt_log_control_set("root.thresh:warning");
  smpi_init_options();
  s4u::Engine::get_instance(&argc, argv);
  // SMPI's default corrections were fitted to TCP on Gigabit Ethernet.
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0",
                              "surf/precision:1e-10", "smpi/simulate-computation:no",
                              "smpi/privatization:no", "smpi/os:0:2e-7:0", "smpi/ois:0:2e-7:0",
                              "smpi/or:0:2e-7:0", "smpi/wtime:0", "smpi/async-small-thresh:8192",
                              "smpi/send-is-detached-thresh:8192", "contexts/stack-size:256"}) {
    s4u::Engine::set_config(setting);
  }
}

void run_on_cluster(int ranks, const std::function<void()>& program) {
  build_fat_tree(ranks);
  SMPI_init();
  SMPI_app_instance_register("job", nullptr, ranks);
  everyone = s4u::Barrier::create(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const std::string name = std::to_string(rank);
    const s4u::ActorPtr actor = s4u::Actor::init(name, s4u::Host::by_name(name));
    actor->set_property("instance_id", "job");
    actor->set_property("rank", name);
    actor->start([&] {
      MPI_Init(nullptr, nullptr);
      MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
      // Every rank leads its node. Left to find that out, SMPI sends 2 * ranks^2 messages.
      MPI_COMM_WORLD->set_leaders_comm(MPI_COMM_WORLD);
      program();
      everyone->wait();
      MPI_COMM_WORLD->set_leaders_comm(MPI_COMM_NULL);
      MPI_Finalize();
    });
  }
  s4u::Engine::get_instance()->run();
  everyone = nullptr;
  SMPI_finalize();
}

void spend_combining(std::size_t bytes) {
  s4u::this_actor::sleep_for(static_cast<double>(bytes) / combined_bytes_per_second);
}

double time_together(const std::function<void()>& work) {
  everyone->wait();
  const double start = s4u::Engine::get_clock();
  work();
  everyone->wait();
  return s4u::Engine::get_clock() - start;
}

}  // namespace scale
