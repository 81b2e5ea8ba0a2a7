allfold_test(engine SOURCES plan_test.cpp task_test.cpp thread_ranks.cpp USES engine)
