"""Runs the script of gitlab.yml as GitLab's runner would."""

import subprocess
from pathlib import Path

import yaml

FILE = Path(__file__).parents[1] / "gitlab.yml"
TEMPLATE = yaml.safe_load(FILE.read_text())[".onset"]


def job(project, server, failure=None, **variables):
    """Returns its exit code and its folder."""
    work, commit = project.checkout(failure)
    env = TEMPLATE["variables"] | {
        "PATH": "/usr/bin:/bin",
        "TMPDIR": str(work.parent),
        "GITLAB_CI": "true",
        "CI_API_V4_URL": server.url,
        "CI_PROJECT_ID": "1",
        "CI_PROJECT_VISIBILITY": "public",
        "CI_DEFAULT_BRANCH": "develop",
        "CI_COMMIT_REF_NAME": "develop",
        "CI_COMMIT_SHA": commit,
        "CI_JOB_NAME": "unit",
        "CI_JOB_ID": str(project.jobs),
        "ONSET_BINARY": server.url + server.binary,
        "ONSET_LAKE": str(project.lake),
        "ONSET_GITLAB_TOKEN": "t0ken",
        "ONSET_EXIT_CODE": "1" if failure else "0",
    }
    shell = ["bash", "-eo", "pipefail", "-c", "".join(TEMPLATE["script"])]
    return subprocess.run(shell, cwd=work, env=env | variables, check=False).returncode, work


def test_main_a_merge_request_and_a_fork(project, server):
    assert job(project, server, "timed out")[0] == 1
    code, main = job(project, server)
    assert code == 0 and all((main / path).exists() for path in TEMPLATE["artifacts"]["paths"])

    request = {"CI_MERGE_REQUEST_IID": "7", "CI_MERGE_REQUEST_PROJECT_ID": "1"}
    assert job(project, server, "timed out", **request)[0] == 1
    project.quarantine()
    assert job(project, server, "timed out", **request)[0] == 0
    assert len(server.comments) == 1 and "Quarantined" in server.comments[0]

    fork = request | {
        "CI_PROJECT_ID": "2",
        "CI_MERGE_REQUEST_PROJECT_URL": f"{server.url}/shop",
        "ONSET_LAKE": "",
        "ONSET_GITLAB_TOKEN": "",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{project.origin.as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": f"{server.url}/shop.git",
    }
    assert job(project, server, "timed out", **fork)[0] == 1
    server.files["/shop/-/jobs/artifacts/develop/raw/onset-snapshot.tar"] = (main / "onset-snapshot.tar").read_bytes()
    assert [job(project, server, failure, **fork)[0] for failure in ["timed out", "wrong total"]] == [0, 1]


def test_the_template_passes_the_linters():
    subprocess.run(["check-jsonschema", "--builtin-schema", "vendor.gitlab-ci", FILE], check=True)
    subprocess.run(["shellcheck", "--shell=sh", "-"], input="".join(TEMPLATE["script"]), text=True, check=True)
