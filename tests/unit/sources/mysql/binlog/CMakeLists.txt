lockstep_test(unit_binlog lockstep_binlog PkgConfig::zstd)
target_compile_definitions(unit_binlog PRIVATE RECORDINGS="${PROJECT_SOURCE_DIR}/tests/fuzz/seeds/decoder")
