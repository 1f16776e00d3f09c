#!/usr/bin/env bash
# Fails if one of the named folders includes from a later one, or a folder of src/ is not named.
set -euo pipefail

status=0
allowed=
for folder in "$@"; do
  allowed+=${allowed:+|}${folder#*/}
  [[ -d $folder ]] || continue
  if grep -rnE '^\s*#\s*include\s*"' "$folder" | grep -vE "include\s*\"($allowed)/[a-z0-9_/]+\.h\""; then
    echo "^ $folder may include only from: ${allowed//|/, }"
    status=1
  fi
done
for folder in $(find src -name '*.h' -printf '%h/\n' | sort -u); do
  if [[ ! $folder =~ ^src/($allowed)/ ]]; then
    echo "$folder has no place in the order of CMakeLists.txt"
    status=1
  fi
done
exit "$status"
