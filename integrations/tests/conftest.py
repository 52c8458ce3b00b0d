"""A synthetic project in git, and a loopback server that plays a CI system's API and its downloads."""

import hashlib
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ONSET = Path(os.environ["ONSET"])


class Project:
    def __init__(self, folder):
        self.folder, self.jobs = folder, 0
        self.origin, self.lake = folder / "origin", folder / "lake"
        self.origin.mkdir()
        git(self.origin, "init", "--initial-branch=develop")
        self.commit("README", "A shop")

    def commit(self, path, text):
        (self.origin / path).write_text(text)
        git(self.origin, "add", ".")
        git(self.origin, "commit", "--allow-empty", "-m", f"Change {path}")

    def checkout(self, failure=None):
        """A fresh, shallow and detached clone, in which the tests have run. One fails with `failure`."""
        self.jobs += 1
        work = self.folder / f"job{self.jobs}" / "work"
        work.mkdir(parents=True)
        git(work, "init")
        git(work, "remote", "add", "origin", self.origin.as_uri())
        git(work, "fetch", "--depth=1", "origin", "develop")
        git(work, "checkout", "FETCH_HEAD")
        fault = f"<failure>{failure}</failure>" if failure else ""
        cases = "".join(f"<testcase name='t{n}'>{fault if n == 0 else ''}</testcase>" for n in range(9))
        (work / "reports").mkdir()
        (work / "reports/junit.xml").write_text(f"<testsuite>{cases}</testsuite>")
        return work, git(work, "rev-parse", "HEAD")

    def onset(self, *args):
        command = [ONSET, "--lake", self.lake, *args, "--format", "json"]
        return json.loads(subprocess.run(command, cwd=self.origin, env={}, capture_output=True, check=True).stdout)

    def quarantine(self):
        self.onset("triage", "--test", "t0", "--quarantine", "it races", "--until", "30d")
        self.commit("README", "A shop with a quarantine")


def git(folder, *args):
    command = ["git", "-c", "user.name=dev", "-c", "user.email=dev@example.com", *args]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def server():
    """Serves `files`, among them a script that stands for the binary, and keeps `comments` as GitHub and GitLab do."""
    binary = f'#!/bin/sh\nexec {ONSET} "$@"\n'.encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.split("?")[0]
            listed = [{"id": place, "body": body} for place, body in enumerate(served.comments)]
            self.answer(
                json.dumps(listed).encode() if path.endswith(("/comments", "/notes")) else served.files.get(path)
            )

        def do_POST(self):
            assert self.headers["Authorization"] == "Bearer t0ken"
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
            if self.command == "POST":
                served.comments.append(body)
            else:
                served.comments[int(self.path.rsplit("/", 1)[1])] = body
            self.answer(b"{}")

        do_PUT = do_PATCH = do_POST

        def answer(self, body):
            self.send_response(404 if body is None else 200)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    served = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    served.url, served.comments = f"http://127.0.0.1:{served.server_port}", []
    served.binary = f"/example/onset/releases/download/v1/onset-linux-{os.uname().machine}"
    served.files = {served.binary: binary, served.binary + ".sha256": hashlib.sha256(binary).hexdigest().encode()}
    threading.Thread(target=served.serve_forever, daemon=True).start()
    yield served
    served.shutdown()
