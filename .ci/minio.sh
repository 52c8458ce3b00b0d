# shellcheck shell=bash

# Starts MinIO on a free port of loopback, with the bucket `onset` and dummy credentials, and names it in ONSET_TEST_S3.
# It stops when the shell ends.
start_minio() {
  local port
  minio_data="$(mktemp -d)"
  mkdir -p "$minio_data/buckets/onset"
  port="$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')"
  MINIO_ROOT_USER=dummy MINIO_ROOT_PASSWORD=dummy-secret MINIO_UPDATE=off MINIO_BROWSER=off HOME="$minio_data" \
    minio server --quiet --address "127.0.0.1:$port" "$minio_data/buckets" >"$minio_data/log" 2>&1 &
  minio_process=$!
  trap 'kill "$minio_process"; wait "$minio_process" || true; rm -rf "$minio_data"' EXIT
  export ONSET_TEST_S3="http://127.0.0.1:$port"
  curl --silent --fail --noproxy '*' --retry 30 --retry-delay 1 --retry-all-errors "$ONSET_TEST_S3/minio/health/cluster" ||
    { cat "$minio_data/log" && return 1; }
}
