#!/usr/bin/env bash
# The two shell steps of action.yml. Every input arrives in the environment, so that none is read as shell code.
# shellcheck disable=SC2153
set -euo pipefail

fail() {
  echo "::error::$*"
  exit 2
}

output() {
  echo "$1=$2" >>"$GITHUB_OUTPUT"
}

prepare() {
  local folder="$RUNNER_TEMP/onset" onset url
  rm -rf "$folder"
  mkdir -p "$folder"
  if [ -n "$BINARY" ] || ! onset="$(command -v onset)"; then
    [ -n "$BINARY" ] || [ "$(uname -s)" = Linux ] || fail "onset is released for Linux; put it on PATH, or give the input binary"
    url="${BINARY:-$RELEASE/onset-linux-$(uname -m)}" onset="$folder/onset"
    curl --fail --silent --show-error --location --retry 3 --output "$onset" "$url" --output "$onset.sha256" "$url.sha256" ||
      fail "cannot download onset; use this action at a release's tag, or give the input binary"
    [ "$(sha256sum <"$onset" | cut -c 1-64)" = "$(cut -c 1-64 "$onset.sha256")" ] || fail "the download of onset has the wrong checksum"
    chmod +x "$onset"
  fi
  output onset "$onset"
  output snapshot "$folder/snapshot"
  output report "$folder/report"
  output reads-snapshot "$HAS_NO_SECRETS"
  # A cache's key and an artifact's name can be used once, and the legs of a matrix share all else.
  output unique "$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT-$RANDOM$RANDOM"
}

# A checkout has only the commit under test. Main needs the commits before it, and a pull request the base branch's tip.
fetch_base() {
  local depth=()
  if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
    if [ -n "${GITHUB_BASE_REF:-}" ]; then depth=(--depth=1); else depth=(--depth=500); fi
  fi
  git fetch --quiet --no-tags "${depth[@]}" origin "+refs/heads/$1:refs/remotes/origin/$1" ||
    echo "::warning::cannot fetch the base branch; let actions/checkout keep its credentials, or give it fetch-depth: 0"
}

run() {
  local base="${BASE#refs/heads/}" code variant pause status=0
  case "$INPUT_OUTCOME" in
    success) code=0 ;;
    failure) code=1 ;;
    '' | *[!0-9]*) fail "the input outcome must be success, failure or an exit code; did the test step run, and has it that id?" ;;
    *) code="$INPUT_OUTCOME" ;;
  esac
  [ -n "$INPUT_REPORTS" ] || fail "the input reports is empty"
  local flags=(--exit-code "$code" --base "refs/remotes/origin/$base" --out "$REPORT")
  # GitHub writes each value of the matrix on a line of its own.
  [ -n "$INPUT_VARIANTS" ] || INPUT_VARIANTS="$(sed -nE 's/,$//; s/^ +"([^"]+)": "?([^"{[](.*[^"])?)"?$/\1=\2/p' <<<"$MATRIX")"
  while read -r variant; do
    [ -z "$variant" ] || flags+=("--variant=$variant")
  done <<<"$INPUT_VARIANTS"
  [ -z "$INPUT_JOB" ] || flags+=("--job=$INPUT_JOB")
  [ -z "$INPUT_CONFIG" ] || flags+=("--config=$INPUT_CONFIG")
  [ "$INPUT_ACCEPT" != true ] || flags+=(--accept)
  if [ "$READS_SNAPSHOT" = true ]; then
    flags+=(--lake "$SNAPSHOT")
    unset GITHUB_TOKEN
  else
    [ -z "$INPUT_LAKE" ] || flags+=("--lake=$INPUT_LAKE")
    [ "$INPUT_RECORD" != true ] || flags+=(--record)
    [ "$INPUT_SNAPSHOT" != true ] || flags+=(--snapshot "$SNAPSHOT")
  fi
  fetch_base "$base"

  # The runner must not take a line of a test's message for a command.
  pause="onset-$RANDOM$RANDOM$RANDOM"
  echo "::stop-commands::$pause"
  "$ONSET" ci "${flags[@]}" -- "$INPUT_REPORTS" 2>&1 || status=$?
  echo "::$pause::"
  [ ! -f "$REPORT/index.html" ] || output has-report true
  [ "$READS_SNAPSHOT" = true ] || [ ! -f "$SNAPSHOT/manifest.json" ] || output has-snapshot true
  return "$status"
}

case "$1" in
  prepare) prepare ;;
  run) run ;;
esac
