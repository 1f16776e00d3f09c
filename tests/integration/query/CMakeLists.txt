lockstep_test(it_query lockstep_source_fixture)
target_compile_definitions(it_query PRIVATE QUERY_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
