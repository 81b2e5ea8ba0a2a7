allfold_test(schedule SOURCES checker_test.cpp growth_test.cpp proof_test.cpp tuning_test.cpp
                      USES schedule)
target_compile_definitions(schedule_test
                           PRIVATE ALLFOLD_GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/golden")
if(ALLFOLD_SANITIZE)
  target_compile_definitions(schedule_test PRIVATE ALLFOLD_PROOF_RANKS=18)
else()
  target_compile_definitions(schedule_test PRIVATE ALLFOLD_PROOF_RANKS=130)
endif()
