lockstep_library(history SOURCES history.cpp PUBLIC lockstep_base)
target_include_directories(lockstep_history PUBLIC ${PROJECT_SOURCE_DIR}/tests)

add_executable(history_client client.cpp)
target_link_libraries(history_client PRIVATE lockstep_cache lockstep_history lockstep_mysql)
lockstep_warnings(history_client)
lockstep_precompile(history_client src)

add_executable(history_check check.cpp)
target_link_libraries(history_check PRIVATE lockstep_history)
lockstep_warnings(history_check)
