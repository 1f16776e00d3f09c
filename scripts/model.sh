# shellcheck shell=bash
# Checks the claims of tests/model with the model checker Spin.

# check_claim holds|fails DEFINITIONS...
check_claim() (
  set -e
  local wanted=$1 found=broken optimise=-O0 folder
  shift
  folder=build/model/$(IFS=-; echo "$*")
  mkdir -p "$folder"
  cp tests/model/*.pml "$folder"
  cd "$folder"
  # A fault is found at once, so only a full search repays the optimiser.
  [[ $wanted == holds ]] && optimise=-O1
  spin "${@/#/-D}" -a protocol.pml >log || { cat log; exit 1; }
  gcc "$optimise" -w -DSAFETY -DNOREDUCE -DNOBOUNDCHECK -DNOFAIR -o pan pan.c
  ./pan -m10000 -w24 >log
  if grep -q 'pan:1: assertion violated' log; then
    found=fails
  elif grep -q 'errors: 0' log && ! grep -q -e 'Search not completed' -e 'depth too small' log; then
    found=holds
  fi
  echo "$found, $(awk '/states, stored/ {print $1}' log) states: $*"
  [[ $found == "$wanted" ]] || { echo "  but claims.txt says that it $wanted; see $folder"; exit 1; }
  rm -r "$PWD"
)

check_model() {
  install_packages spin gcc libc6-dev
  say "Checking the model of the protocol"
  export -f check_claim
  grep '^[^#]' tests/model/claims.txt | xargs -P "$(nproc)" -L 1 bash -c 'check_claim "$@"' -
}
