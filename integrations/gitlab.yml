# onset in GitLab CI. docs/ci.md shows a job that uses it.
.onset:
  variables:
    GIT_DEPTH: "500"
    # The test report, or a folder or archive of them.
    ONSET_REPORTS: reports
    # "true" if main is to publish a summary of the lake for forks. By default, only in a public project.
    ONSET_SNAPSHOT: ""
  artifacts:
    when: always
    paths: [onset-report, onset-snapshot.tar]
  script:
    - |
      if ! command -v onset >/dev/null; then
        onset_bin="$(mktemp -d)"
        curl -fsSL --retry 3 -o "$onset_bin/onset" "${ONSET_BINARY:?put onset on PATH, or give its URL}" -o "$onset_bin/sum" "$ONSET_BINARY.sha256"
        [ "$(sha256sum <"$onset_bin/onset" | cut -c 1-64)" = "$(cut -c 1-64 "$onset_bin/sum")" ] || { echo "onset has the wrong checksum"; exit 2; }
        chmod +x "$onset_bin/onset"
        PATH="$onset_bin:$PATH"
      fi
      onset_base="${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}"
      onset_remote=origin
      onset_snapshot="$(mktemp -d)"
      set -- --exit-code "${ONSET_EXIT_CODE:?set it to the exit code of the tests}" --base refs/onset/base --out onset-report
      if [ "${CI_MERGE_REQUEST_PROJECT_ID:-$CI_PROJECT_ID}" != "$CI_PROJECT_ID" ]; then
        # The pipeline runs in a fork, which has no secrets and a main of its own.
        onset_remote="$CI_MERGE_REQUEST_PROJECT_URL.git"
        rm -f onset-snapshot.tar
        if curl -fsSL --get --data-urlencode "job=$CI_JOB_NAME" -o onset-snapshot.tar \
          "$CI_MERGE_REQUEST_PROJECT_URL/-/jobs/artifacts/$CI_DEFAULT_BRANCH/raw/onset-snapshot.tar"; then
          tar -xf onset-snapshot.tar -C "$onset_snapshot"
        fi
        set -- "$@" --lake "$onset_snapshot"
      elif [ "${ONSET_SNAPSHOT:-$CI_PROJECT_VISIBILITY}" = true ] || [ "${ONSET_SNAPSHOT:-$CI_PROJECT_VISIBILITY}" = public ]; then
        set -- "$@" --snapshot "$onset_snapshot"
      fi
      case ",${CI_MERGE_REQUEST_LABELS:-}," in *,onset-accept,*) set -- "$@" --accept ;; esac
      [ "${ONSET_RECORD:-}" != true ] || [ "$onset_remote" != origin ] || set -- "$@" --record
      git fetch --quiet --no-tags --depth=500 "$onset_remote" "+refs/heads/$onset_base:refs/onset/base"
      onset_status=0
      onset ci "$@" -- "$ONSET_REPORTS" || onset_status=$?
      rm -f onset-snapshot.tar
      [ "$onset_remote" != origin ] || [ ! -f "$onset_snapshot/manifest.json" ] || tar -cf onset-snapshot.tar -C "$onset_snapshot" .
      exit "$onset_status"
