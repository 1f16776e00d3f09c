#!/usr/bin/env bash
# fetch_content.sh BUILD_FOLDER COMPILER: an application that fetches lockstep from a git URL gets
# the library alone.
# shellcheck source=tests/install/scratch.sh
source "$(dirname "$0")/scratch.sh"

make_repository CMakeLists.txt cmake include src tests
cmake -S application -B build -G Ninja -DLOCKSTEP_URL="file://$PWD/repository" -DCMAKE_CXX_COMPILER="$2"
targets=$(ninja -C build -t targets all | grep -oP 'CMakeFiles/\K\w+(?=\.dir)' | sort -u | xargs)
[[ $targets == "$(echo application lockstep_{base,broker_{kafka,rabbitmq},cache,kafka,queue,rabbitmq,redis} sqlite_only)" ]]
if grep -iE 'mariadb|curl|toml|CLI11|GTest|prometheus' build/CMakeCache.txt; then exit 1; fi

cmake --build build
start_redis
check_application build/application
