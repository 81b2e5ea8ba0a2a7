#pragma once

#include "group/messenger.hpp"

namespace allfold::group {

/// The engine's messages, on their own lane. `give_up` is called while an exception is handled, and
/// must fail the messenger.
std::unique_ptr<engine::Transport> make_transport(Messenger& messenger,
                                                  std::function<void()> give_up);

}  // namespace allfold::group
