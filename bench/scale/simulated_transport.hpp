#pragma once

#include "engine/transport.hpp"

namespace scale {

/// The simulator's world, with every rank on a node of its own.
std::unique_ptr<allfold::engine::Startup> make_simulated_startup();

}  // namespace scale
