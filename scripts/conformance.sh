# shellcheck shell=bash
# Runs the clients against each other.

# Needs the programs of build/bin, and the driver that test_java leaves.
test_conformance() {
  install_python "${server_packages[@]:?}"
  say "Running the conformance suite on the C++, Java and Python clients"
  LOCKSTEP_DRIVERS="cpp=build/bin/conformance_driver;java=clients/java/launch Driver" \
    "${venv:?}/bin/pytest" clients/conformance
}
