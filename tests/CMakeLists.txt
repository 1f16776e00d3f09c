find_package(GTest REQUIRED GLOBAL)

add_custom_target(unit_tests)
lockstep_subdirectories(* support/*)
foreach(kind unit integration)
  lockstep_subdirectories(${kind}/* ${kind}/*/* ${kind}/*/*/*)
endforeach()
