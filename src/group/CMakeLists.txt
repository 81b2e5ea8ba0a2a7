allfold_layer(
  group
  SOURCES array_call.cpp group.cpp messenger.cpp patience.cpp startup.cpp transport.cpp work.cpp
          work_queue.cpp
  USES core node engine fabric)
