allfold_layer(
  engine
  SOURCES agreement.cpp
          background/backlog.cpp
          background/fiber.cpp
          compression/poll.cpp
          compression/streams.cpp
          device/device_node.cpp
          device/device_route.cpp
          device/local.cpp
          network/cursor.cpp
          network/executor.cpp
          network/link.cpp
          network/stream_slots.cpp
          network/track.cpp
          payloads.cpp
          plan.cpp
          shared_node.cpp
          signature.cpp
          task.cpp
          team.cpp
          topology.cpp
  USES core kernels codec memory schedule node)
