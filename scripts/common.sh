# shellcheck shell=bash
# What the scripts share. They source it from the top of the repository.

# A target folder that is kept, so that DuckDB and the other dependencies are built once.
CARGO_TARGET_DIR="$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-$HOME/.cache/onset/target}")"
export CARGO_TARGET_DIR

scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "error: $*" >&2
  exit 1
}

# Cargo takes every copy of the source for the same package, and tells them apart by file times at best: for a git URL
# it keeps whatever build of onset the target folder has. The dependencies stay. Arguments choose the build.
forget_last_build() {
  cargo clean "$@" --locked --quiet --package onset
}

# smoke_test BINARY [--sql]: runs it in an empty folder, with an empty environment.
smoke_test() (
  binary="$1"
  onset() { env --ignore-environment "$binary" "$@"; }
  cd "$(mktemp -d --tmpdir="$scratch")" || exit
  onset demo >/dev/null
  onset --lake onset-demo/lake report --out report >/dev/null
  for file in index.html report.md report.json; do
    grep --quiet 'create sandboxes' "report/$file" || fail "$file of $binary lacks the demo's regression"
  done
  if [ "${2:-}" = --sql ]; then
    jobs="$(onset --lake onset-demo/lake sql 'SELECT count(DISTINCT job) AS n FROM results' --format csv | tail -n 1)"
    [ "$jobs" = 30 ] || fail "$binary counts $jobs jobs in the demo, not 30"
  fi
)
