"""Runs the steps of action.yml as GitHub's runner would, with the cache and the artifacts simulated."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def evaluate(expression, contexts):
    def look_up(name):
        value = contexts
        for part in name.split("."):
            value = value.get(part, "") if isinstance(value, dict) else ""
        return value

    if expression.strip() == "toJSON(matrix)":
        return json.dumps(contexts["matrix"], indent=2)
    words = {"&&": " and ", "||": " or ", "always()": "True"}
    token = r"'[^']*'|&&|\|\||always\(\)|[a-z][\w.-]*"
    code = re.sub(token, lambda it: it[0] if it[0][0] == "'" else words.get(it[0], repr(look_up(it[0]))), expression)
    return eval(f"({code})")


def fill(text, contexts):
    def shown(found):
        value = evaluate(found[1], contexts)
        return json.dumps(value) if isinstance(value, bool) else str(value)

    return re.sub(r"\$\{\{(.*?)\}\}", shown, text, flags=re.DOTALL)


class Runner:
    def __init__(self, project, server):
        self.project, self.server, self.cache, self.artifacts = project, server, {}, set()

    def job(self, failure=None, head=None, run=None, attempt=1, visibility="public", matrix=None, **inputs):
        """A job of main, or of a pull request from the repository `head`. Returns whether it passed."""
        work, commit = self.project.checkout(failure)
        event = {"repository": {"default_branch": "develop", "visibility": visibility}}
        event |= {"pull_request": {"number": 7, "head": {"repo": {"full_name": head}}}} if head else {}
        github = {
            "event_name": "pull_request" if head else "push",
            "ref": "refs/pull/7/merge" if head else "refs/heads/develop",
            "base_ref": "develop" if head else "",
            "repository": "example/shop",
            "server_url": self.server.url,
            "api_url": self.server.url,
            "workflow": "tests",
            "job": "unit",
            "sha": commit,
            "run_id": str(run or self.project.jobs),
            "run_attempt": str(attempt),
            "action_path": str(ROOT),
            "event_path": str(work.parent / "event.json"),
            "step_summary": str(work.parent / "summary.md"),
            "output": str(work.parent / "output"),
        }
        env = {f"GITHUB_{name.upper()}": value for name, value in github.items()}
        env |= {"GITHUB_ACTIONS": "true", "RUNNER_TEMP": str(work.parent), "PATH": "/usr/bin:/bin"}
        Path(github["event_path"]).write_text(json.dumps(event))
        github |= {"event": event, "token": "t0ken", "action_repository": "example/onset", "action_ref": "v1"}
        contexts = {"github": github, "steps": {}, "matrix": matrix}
        lake = "s3://" if head == "fork/shop" else str(self.project.lake)
        given = {"reports": "reports", "outcome": "failure" if failure else "success", "lake": lake} | inputs
        contexts["inputs"] = {
            name: fill(it.get("default", ""), contexts) for name, it in ACTION["inputs"].items()
        } | given

        passed, self.log = True, ""
        for step in ACTION["runs"]["steps"]:
            condition = step.get("if", "'yes'")
            if not (passed or "always()" in condition) or not evaluate(condition, contexts):
                continue
            if "uses" in step:
                self.use(step["uses"], {name: fill(value, contexts) for name, value in step["with"].items()})
                continue
            output = Path(github["output"])
            output.write_text("")
            own = env | {name: fill(value, contexts) for name, value in step["env"].items()}
            shell = ["bash", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(shell, cwd=work, env=own, capture_output=True, text=True, check=False)
            passed, self.log = done.returncode == 0, self.log + done.stdout + done.stderr
            contexts["steps"][step["id"]] = {
                "outputs": dict(it.split("=", 1) for it in output.read_text().splitlines())
            }
        self.summary = Path(github["step_summary"])
        return passed

    def use(self, action, inputs):
        if action.startswith("actions/cache/save@"):
            assert inputs["key"] not in self.cache
            self.cache[inputs["key"]] = inputs["path"]
        elif action.startswith("actions/cache/restore@"):
            for key in [key for key in self.cache if key.startswith(inputs["restore-keys"])][-1:]:
                shutil.copytree(self.cache[key], inputs["path"])
        else:
            assert action.startswith("actions/upload-artifact@") and inputs["name"] not in self.artifacts
            assert (Path(inputs["path"]) / "index.html").exists()
            self.artifacts.add(inputs["name"])


@pytest.fixture
def runner(project, server):
    return Runner(project, server)


def test_main_a_rerun_a_pull_request_and_a_fork(runner, project, server):
    assert runner.job(head="fork/shop"), runner.log
    assert not runner.job("timed out", head="fork/shop")
    project.commit("README", "Unseen by CI")
    project.commit("README", "Seen")
    assert not runner.job("timed out", run=50)
    assert runner.job(run=50, attempt=2), runner.log
    assert "CI report" in runner.summary.read_text() and len(runner.artifacts) == 2
    holding = project.onset("status")["releases"][0]
    assert (holding["runs"], holding["payloads"]) == (2, 3)

    assert not runner.job("timed out", head="example/shop")
    project.quarantine()
    assert runner.job("timed out", head="example/shop"), runner.log
    assert len(server.comments) == 1 and "Quarantined" in server.comments[0]
    assert runner.job("timed out", head="fork/shop"), runner.log
    assert "Quarantined" in runner.summary.read_text()
    assert not runner.job("wrong total", head="fork/shop")
    assert "wrong total" not in server.comments[0] and project.onset("status")["releases"][0]["runs"] == 2


def test_a_private_repository_publishes_no_snapshot(runner):
    assert runner.job(visibility="private") and not runner.cache


def test_the_legs_of_a_matrix_are_told_apart_by_default(runner, project):
    assert runner.job(matrix={"os": "linux", "python": 3, "extra": "", "target": {"cpu": "arm"}})
    assert project.onset("jobs")["jobs"][0]["job"] == "tests/unit (cpu=arm, os=linux, python=3)"


def test_inputs_and_messages_stay_text(runner, project):
    assert not runner.job("x\n::error::forged", job="$(touch owned)", variants="os=a b\n\npython=`id`\n")
    assert project.onset("jobs")["jobs"][0]["job"] == "$(touch owned) (os=a b, python=`id`)"
    pause = re.search(r"::stop-commands::(\S+)", runner.log)
    assert pause.start() < runner.log.index("forged") < runner.log.index(f"::{pause[1]}::")


@pytest.mark.parametrize("outcome", ["", "skipped", "cancelled", "failure", "137"])
def test_a_test_step_that_did_not_succeed_fails_the_job_though_its_report_is_clean(runner, outcome):
    assert not runner.job(head="example/shop", outcome=outcome)


def test_a_download_with_the_wrong_checksum_is_not_run(runner, server):
    server.files[server.binary] += b"# more\n"
    assert not runner.job() and "wrong checksum" in runner.log


def test_the_action_and_the_quick_starts_workflow_pass_the_linters(tmp_path):
    subprocess.run(["check-jsonschema", "--builtin-schema", "vendor.github-actions", ROOT / "action.yml"], check=True)
    workflow = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/quickstart.md").read_text(), re.DOTALL)[1]
    workflows = tmp_path / ".github/workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    (workflows / "quickstart.yml").write_text(re.sub(r"OWNER/onset@\S+", "./", workflow))
    # actionlint reads steps only in a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    (workflows / "steps.yml").write_text(
        yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"onset": job}})
    )
    subprocess.run(["actionlint"], cwd=tmp_path, check=True)
