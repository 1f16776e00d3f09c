add_custom_target(benchmarks)
lockstep_subdirectories(*)
