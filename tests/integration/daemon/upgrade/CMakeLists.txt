lockstep_test(it_upgrade lockstep_daemon_fixture)
target_compile_definitions(it_upgrade PRIVATE STORED="${CMAKE_CURRENT_SOURCE_DIR}/version_1")
