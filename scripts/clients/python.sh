# shellcheck shell=bash
# Lints, tests and measures the Python client.

venv=${cache:?}/python

install_python() {
  local requirements=clients/python/requirements-dev.txt
  install_packages python3-venv "$@"
  if cmp -s "$requirements" "$venv/requirements.txt" && [[ -x $venv/bin/python ]]; then return; fi
  say "Installing redis-py and the Python tools from PyPI into $venv"
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" -q --disable-pip-version-check install -r "$requirements"
  cp "$requirements" "$venv/requirements.txt"
}

lint_python() {
  install_python
  say "Checking the Python files"
  "$venv/bin/ruff" format -q --diff bench clients examples tests
  "$venv/bin/ruff" check -q bench clients examples tests
  "$venv/bin/mypy" --strict --cache-dir build/mypy clients/python/src
}

test_python() {
  install_python git redis-server
  say "Testing the Python client and its packages"
  "$venv/bin/pytest" clients/python
  bash tests/install/pip.sh "$venv/bin/python" 2>build/pip.log || die "$(<build/pip.log)"
}

bench_python() {
  install_python redis-server
  PYTHONPATH=clients/python/src:clients/conformance "$venv/bin/python" clients/python/bench.py
}
