lockstep_bench(sync lockstep_http lockstep_mysql lockstep_redis lockstep_test_support)
add_dependencies(bench_sync lockstep)
target_compile_definitions(bench_sync PRIVATE
  LOCKSTEP_PROGRAM="$<TARGET_FILE:lockstep>" PEERS_FOLDER="${PROJECT_SOURCE_DIR}/bench/peers")
