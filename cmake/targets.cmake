option(LOCKSTEP_PRECOMPILE "Precompile the standard headers, even with LOCKSTEP_UNITY" OFF)

function(lockstep_warnings target)
  # Options structs are filled by designated initialisers, which leave the rest at their defaults.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${LOCKSTEP_WERROR}>:-Werror>)
  if(LOCKSTEP_UNITY)
    # GCC takes the sources that a unity file includes for headers.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
endfunction()

# Parsing the standard headers and GoogleTest's is half of most files' compile time, so it can be
# done once for the product (<kind> src) and once for the tests (<kind> test).
function(lockstep_precompile target kind)
  if(LOCKSTEP_UNITY AND NOT LOCKSTEP_PRECOMPILE)
    return()
  endif()
  set(pch lockstep_pch_${kind})
  if(NOT TARGET ${pch})
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/pch.cpp CONTENT "")
    add_library(${pch} OBJECT ${PROJECT_BINARY_DIR}/pch.cpp)
    target_link_libraries(${pch} PRIVATE fmt::fmt)
    # Clang's holds absolute paths, so one that ccache kept from another clone would be refused.
    set_target_properties(${pch} PROPERTIES CXX_COMPILER_LAUNCHER "" UNITY_BUILD OFF)
    target_precompile_headers(${pch} PRIVATE <algorithm> <atomic> <chrono> <condition_variable>
      <deque> <filesystem> <functional> <future> <map> <memory> <mutex> <optional> <set> <span>
      <string> <thread> <unordered_map> <variant> <vector> <fmt/core.h>)
    target_compile_options(${pch} PRIVATE -pthread)
    if(kind STREQUAL test)
      target_link_libraries(${pch} PRIVATE GTest::gmock)
      target_precompile_headers(${pch} PRIVATE <gmock/gmock.h>)
      target_compile_options(${pch} PRIVATE -O0)
    endif()
  endif()
  target_precompile_headers(${target} REUSE_FROM ${pch})
  # Flags must match, and some libraries bring -pthread. On a mismatch GCC reads the headers as text.
  target_compile_options(${target} PRIVATE -pthread -Wno-error=invalid-pch)
endfunction()

# Optimising test code doubles its compile time and gains nothing.
function(lockstep_test_code target)
  target_compile_options(${target} PRIVATE -O0)
  lockstep_precompile(${target} test)
endfunction()

# lockstep_library(<name> [SOURCES ...] [PUBLIC ...] [PRIVATE ...])
# Makes lockstep_<name>, by default from every source file below the current folder.
function(lockstep_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(lockstep_${name} STATIC ${arg_SOURCES})
  target_include_directories(lockstep_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(lockstep_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  lockstep_warnings(lockstep_${name})
  if(CMAKE_CURRENT_SOURCE_DIR MATCHES "/tests/support(/[^/]+)?$")
    lockstep_test_code(lockstep_${name})
  else()
    lockstep_precompile(lockstep_${name} src)
  endif()
endfunction()

# lockstep_test(<name> <libraries>...)
# Makes one test program from every source file of the current folder, which is its CTest label.
function(lockstep_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  lockstep_test_code(${name})
  lockstep_warnings(${name})
  add_test(NAME ${name} COMMAND ${name})
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR
    BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/tests OUTPUT_VARIABLE folder)
  set_tests_properties(${name} PROPERTIES LABELS ${folder})
  if(name MATCHES "^unit_")
    add_dependencies(unit_tests ${name})
  else()
    # They take longest, so they start first.
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endfunction()

# lockstep_bench(<name> <libraries>...)
# Makes bench_<name> from every source file of the current folder.
function(lockstep_bench name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${sources})
  add_dependencies(benchmarks bench_${name})
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/bench)
  target_link_libraries(bench_${name} PRIVATE ${ARGN})
  lockstep_warnings(bench_${name})
  lockstep_precompile(bench_${name} src)
endfunction()

# lockstep_subdirectories(<glob>...)
# Adds each matching folder that has a CMakeLists.txt.
function(lockstep_subdirectories)
  list(TRANSFORM ARGN APPEND /CMakeLists.txt OUTPUT_VARIABLE patterns)
  file(GLOB lists CONFIGURE_DEPENDS ${patterns})
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
