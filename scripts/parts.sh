# shellcheck shell=bash
# Runs the parts of `./run test` and `./run check`: each is timed, and one that fails stops no other.

# begin_parts COMMAND: logs go to build/logs/COMMAND.
begin_parts() {
  logs=build/logs/$1
  rm -rf "$logs"
  mkdir -p "$logs"
}

# part NAME COMMAND...: shows the command's output only if it fails. Call it outside any condition,
# where Bash would ignore `set -e` in all of the command.
part() {
  local name=$1 began=$SECONDS status verdict=passed log=${logs:?}/$1.log
  say "Starting $name; see $log"
  set +e
  (
    set -e
    "${@:2}"
  ) </dev/null &>"$log"
  status=$?
  set -e
  if ((status != 0)); then
    verdict=FAILED
    cat "$log"
  fi
  grep '^Skipped tests: ' "$log" || true
  printf '%-14s %s in %s\n' "$name" $verdict "$(minutes $((SECONDS - began)))" | tee -a "$logs/summary"
}

# side_by_side 'COMMAND WORDS'...: a pipeline, because Ctrl-C does not reach background jobs.
side_by_side() {
  local words
  read -ra words <<<"$1"
  if (($# == 1)); then
    "${words[@]}" </dev/null
  else
    { "${words[@]}" </dev/null >&3 | side_by_side "${@:2}"; } 3>&1
  fi
}

# yielding COMMAND...: for work that only computes, beside tests that mostly wait.
yielding() (
  renice -n 5 -p $BASHPID >/dev/null || true
  "$@"
)

end_parts() {
  say "Finished"
  cat "$logs/summary"
  if grep -q ' FAILED ' "$logs/summary"; then
    die "failed: $(awk '$2 == "FAILED" { print $1 }' "$logs/summary" | xargs); see $logs"
  fi
}
