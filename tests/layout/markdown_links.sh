#!/usr/bin/env bash
# Fails if a link in a Markdown file below this folder leads to no file, or to no heading.
set -euo pipefail

# prose FILE: its lines outside fenced code.
prose() { awk '/^ *```/ { fenced = !fenced; next } !fenced' "$1"; }

# anchors FILE: those of its headings, spelled as GitHub does.
anchors() { prose "$1" | sed -nE '/^#+ /{s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p}'; }

# links FILE: the targets of its links and images, but for those with a scheme or in backticks (\x60).
links() { prose "$1" | sed -E 's/\x60[^\x60]*\x60//g' | grep -oP '\]\(\K(?![a-z]+:)[^)]+' || true; }

mapfile -t pages < <(find . -type d \( -name '.?*' -o -name 'build*' -o -name target -o -name node_modules \) -prune \
  -o -name '*.md' -print)
status=0
count=0
for page in "${pages[@]}"; do
  while IFS='#' read -r path anchor; do
    count=$((count + 1))
    target=$page
    [[ -z $path ]] || target=$(dirname "$page")/$path
    if [[ ! -e $target ]]; then
      echo "$page: there is no $target"
      status=1
    elif [[ -n $anchor ]] && ! grep -qxF -- "$anchor" <(anchors "$target"); then
      echo "$page: $target has no heading #$anchor"
      status=1
    fi
  done < <(links "$page")
done
echo "checked $count links in ${#pages[@]} pages"
((count > 0)) && exit "$status"
