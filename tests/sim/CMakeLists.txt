lockstep_library(sim SOURCES cache.cpp daemon.cpp database.cpp keys.cpp run.cpp
  PUBLIC lockstep_lane lockstep_position)
target_include_directories(lockstep_sim PUBLIC ${PROJECT_SOURCE_DIR}/tests)

add_executable(sim main.cpp)
target_link_libraries(sim PRIVATE lockstep_sim)
lockstep_warnings(sim)

add_test(NAME sim COMMAND sim --seeds 100)
# A sweep is ordered while all slots of a shard are moving.
add_test(NAME sim_order_during_a_move COMMAND sim --seed 6080)
add_test(NAME sim_is_deterministic COMMAND bash -c
  [[trace() { "$0" --seeds 5 --trace; }; [ "$(trace | wc -l)" -gt 1000 ] && cmp <(trace) <(trace)]]
  $<TARGET_FILE:sim>)
