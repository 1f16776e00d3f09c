lockstep_test(it_first_run lockstep_config lockstep_test_support)
add_dependencies(it_first_run lockstep)
target_compile_definitions(it_first_run PRIVATE SHOP_FOLDER="${PROJECT_SOURCE_DIR}/examples/shop")
