lockstep_bench(topic lockstep_daemon lockstep_kafka lockstep_test_brokers PkgConfig::rdkafka)
target_include_directories(bench_topic PRIVATE ${PROJECT_SOURCE_DIR}/tests)
