# shellcheck shell=bash
# Runs the fuzzers of tests/fuzz.

# fuzz NAME SECONDS: what it learns stays in build/fuzz/corpus, and a failing input in build/fuzz.
fuzz() {
  local inputs=("build/fuzz/corpus/$1") log=build/fuzz/$1.log
  mkdir -p "${inputs[0]}"
  [[ -d tests/fuzz/seeds/$1 ]] && inputs+=("tests/fuzz/seeds/$1")
  [[ -f tests/fuzz/$1.dict ]] && inputs+=("-dict=tests/fuzz/$1.dict")
  if ! "build/fuzz/bin/$1_fuzzer" -max_total_time="$2" -timeout=25 \
    -artifact_prefix="build/fuzz/$1-" "${inputs[@]}" >"$log" 2>&1; then
    tail -n 60 "$log"
    return 1
  fi
  echo "$1: $(tail -n 1 "$log")"
}

run_fuzzers() {
  build_quick fuzz fuzzers
  say "Fuzzing each target for $1 s"
  export -f fuzz
  basename -s _fuzzer.cpp tests/fuzz/*_fuzzer.cpp |
    xargs -P "$(nproc)" -I {} bash -c 'fuzz "$@"' - {} "$1"
}
