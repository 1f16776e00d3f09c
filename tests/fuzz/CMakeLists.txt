# Only Clang can link these: see `./run fuzz`.
add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE lockstep_binlog lockstep_query lockstep_rules
    lockstep_messages lockstep_statements)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  lockstep_warnings(${name})
  add_dependencies(fuzzers ${name})
endforeach()
