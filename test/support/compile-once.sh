#!/bin/bash
# compile-once.sh CACHE COMPILER ARGUMENTS...
# Runs the compiler, or copies what it made of the same sources and flags for another test.
# Any command that may read or write files that it does not plainly name just runs.
set -eu
cache=$1
shift
words=() sources=() output='' option=''
for word in "$@"; do
  if [[ -n $option && -z $output ]]; then
    output=$word
    continue
  fi
  case $word in
    -o | -d) option=$word ;;
    - | @* | --* | -[BILMTl]* | -i* | -Wl,*[/.]* | *split-dwarf* | *profile* | *save-temps*) exec "$@" ;;
    */test/programs/*) sources+=("$word") ;;
    *) [[ -e $word ]] && exec "$@" ;;
  esac
  words+=("$word")
done
[[ -n $output && ${#sources[@]} -gt 0 ]] || exec "$@"

entry=$cache/$({ printf '%s\0' "${words[@]}" && cat "${sources[@]}"; } | sha256sum | cut -c-32)
if [[ ! -d $entry ]]; then
  partial=$(mktemp -d "$entry.XXXXXX")
  [[ $option == -o ]] && made=$partial/out || made=$partial
  for index in "${!words[@]}"; do [[ ${words[index]} == "$option" ]] && at=$((index + 1)); done
  "${words[@]:0:at}" "$made" "${words[@]:at}"
  chmod -R a+rX "$partial"
  # Another test file may have got there first.
  mv -T "$partial" "$entry" 2>/dev/null || true
fi
# A linker replaces its output with a new file, which matters to a program that is running.
if [[ $option == -o ]]; then cp --remove-destination "$entry/out" "$output"; else cp -r "$entry/." "$output"; fi
