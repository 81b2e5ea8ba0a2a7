allfold_layer(fabric SOURCES inboxes.cpp presence.cpp USES core node engine)

# Only the headers are needed: the library is opened when a group spans nodes.
find_path(UCX_INCLUDE_DIR ucp/api/ucp.h)
if(UCX_INCLUDE_DIR)
  target_sources(allfold_fabric PRIVATE ucx.cpp ucx_library.cpp)
  target_include_directories(allfold_fabric SYSTEM PRIVATE ${UCX_INCLUDE_DIR})
  target_link_libraries(allfold_fabric PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(allfold_fabric PRIVATE without_ucx.cpp)
endif()
