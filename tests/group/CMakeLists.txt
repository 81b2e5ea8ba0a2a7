allfold_test(group SOURCES group_test.cpp USES group)

if(UCX_INCLUDE_DIR)
  add_test(NAME group_across_nodes COMMAND group_test --gtest_brief=1)
  set(environment ALLFOLD_PRETEND_NODES=2,1 UCX_TLS=tcp,self UCX_NET_DEVICES=lo UCX_MEM_EVENTS=no
                  ASAN_OPTIONS=detect_leaks=0)
  set_tests_properties(group_across_nodes PROPERTIES LABELS unit ENVIRONMENT "${environment}" TIMEOUT 300)
endif()
