add_library(allfold_bench${variant} OBJECT ../bench/bench.cpp ../bench/cases.cpp ../bench/codec_trial.cpp
            ../bench/collective_contest.cpp ../bench/field.cpp ../bench/in_place_contest.cpp
            ../bench/local_contest.cpp ../bench/results.cpp ../bench/timing.cpp ../bench/workload.cpp
            ../tune/search.cpp ../tune/tune.cpp agreement.cpp entry.cpp session.cpp)
target_link_libraries(allfold_bench${variant} PUBLIC allfold_cli allfold_mpi${variant} nlohmann_json::nlohmann_json)
target_compile_options(allfold_bench${variant} PRIVATE $<IF:$<BOOL:${ALLFOLD_SANITIZE}>,-Og,-O1>)

add_library(allfold_${abi}_command MODULE)
target_link_libraries(allfold_${abi}_command PRIVATE allfold_bench${variant})
target_link_options(allfold_${abi}_command PRIVATE LINKER:--exclude-libs,ALL)
allfold_part(allfold_${abi}_command)
add_dependencies(allfold_command allfold_${abi}_command)
