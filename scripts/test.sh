# shellcheck shell=bash
# `./run test`: the build, and every test that needs only Debian's MariaDB and Redis.

# What the clients' tests and the conformance suite start.
client_programs=(lockstep conformance_driver history_check history_client)

# run_ctest KIND CTEST_ARGUMENTS...: most tests wait more than they compute.
run_ctest() {
  ctest --test-dir "build/$1" --parallel "${ctest_jobs:-$((2 * $(nproc)))}" --timeout 900 \
    --no-tests=error --output-on-failure "${@:2}"
  # CTest hides the output of a program that passes, and with it the reasons for skips.
  sed -n '/ is not installed; /s/^/Skipped tests: /p' "build/$1/Testing/Temporary/LastTest.log" |
    sort -u
}

# The reports tell `./run check` which tests it need not run again.
test_cpp() {
  rm -rf build/test/reports
  LOCKSTEP_DEFAULT_SERVERS=1 GTEST_OUTPUT=xml:$PWD/build/test/reports/ \
    run_ctest test --exclude-regex '^(chaos|package_)'
}

build_and_test_cpp() {
  part build yielding compile build/test all
  if grep -q '^build  *passed' "${logs:?}/summary"; then part c++ test_cpp; fi
}

install_servers_and_clients() {
  local client
  install_packages "${server_packages[@]:?}"
  for client in $(clients); do call_if_defined "install_$client"; done
}

# The suite builds each client's driver in the client's own folder, so it comes last.
test_clients() {
  local client parts=()
  for client in $(clients); do parts+=("part $client test_$client"); done
  side_by_side "${parts[@]}"
  part conformance test_conformance
}

run_test() {
  begin_parts test
  configure_quick test
  show_programs test
  say "Building the programs"
  side_by_side install_servers_and_clients "compile build/test ${client_programs[*]}"
  side_by_side test_clients build_and_test_cpp
  end_parts
  say "All passed. The programs in build/bin are not optimised; ./run build makes one that is"
}
