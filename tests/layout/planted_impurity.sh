#!/usr/bin/env bash
# Fails unless pure_folders.sh notices each of these lines in a copy of src/.
set -euo pipefail

check=$(readlink -f "$(dirname "$0")/pure_folders.sh")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r src "$scratch"
cd "$scratch"

while read -r line; do
  echo "$line" >src/lane/planted.h
  if report=$(bash "$check") || [[ $report != *src/lane/planted.h:1:* ]]; then
    echo "it went unnoticed: $line"
    exit 1
  fi
done <<'END'
const TimePoint now = Clock::now();
const auto seconds = time(nullptr);
sleep_for(1s, stop);
#include <thread>
std::jthread worker;
mutable std::mutex mutex_;
#include <sys/socket.h>
#include "redis/connection.h"
#include "base/random.h"
END
