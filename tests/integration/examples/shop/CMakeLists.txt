lockstep_test(it_example_shop lockstep_source_fixture lockstep_redis)
add_dependencies(it_example_shop lockstep)
target_compile_definitions(it_example_shop PRIVATE SHOP_FOLDER="${PROJECT_SOURCE_DIR}/examples/shop")
