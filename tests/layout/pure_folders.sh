#!/usr/bin/env bash
# Fails if a pure folder of src/ uses a clock, a thread, a socket or a file. Time and replies reach
# such code as arguments, so that a test or the simulator can give it any order of events.
set -euo pipefail

pure=(
  query
  row
  rules
  change
  lane
  sources/mysql/binlog
  sources/mysql/cascades/logic
  sources/mysql/position
  sources/mysql/statements
  sources/messages/formats
)
# What they may include besides each other: plain values and text, and the log.
harmless=(
  'lockstep/error\.h'
  'base/(errors|fields|json|log|pacer|text|throttle|time|timestamp|url)\.h'
  'redis/(node_state|slots)\.h'
)

headers='thread|mutex|shared_mutex|condition_variable|future|semaphore|latch|barrier|pthread\.h'
headers+='|unistd\.h|fcntl\.h|poll\.h|netdb\.h|(sys|netinet|arpa)/.*|fstream|filesystem'
calls='::now|\b(sleep_for|sleep_until|nanosleep|clock_gettime|gettimeofday|socket|fopen|std::async)'
types='std::(j?thread|this_thread|\w*mutex|condition_variable\w*|random_device)\b'

folders=("${pure[@]/#/src/}")
allowed=$(IFS='|' && echo "(${pure[*]})/.*|${harmless[*]}")
include='^\s*#\s*include\s*'
status=0
ls -d "${folders[@]}" >/dev/null
# A matcher is shared by its callers' threads, and locks the expression that it compiles on demand.
if grep -rnE "$include<($headers)>|^[^/]*(($calls)\(|$types|\btime\((nullptr|NULL|0)\))" "${folders[@]}" |
  grep -v '^src/rules/matcher\.h:.*mutex'; then
  echo "^ a pure folder uses no clock, thread, socket or file: leave that to its caller"
  status=1
fi
if grep -rnE "$include\"" "${folders[@]}" | grep -vE "include\s*\"($allowed)\""; then
  echo "^ a pure folder includes only pure folders, and the harmless headers that $0 lists"
  status=1
fi
exit "$status"
