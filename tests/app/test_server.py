import json
import re
import subprocess
import sys
from http.client import HTTPConnection

import pytest
from labelling_samples import Tab, opened, unlabelled

from speckseg.app.server import serving
from speckseg.core.errors import InputError

DAB = {"case": 0, "changes": 0, "edit": {"kind": "draw", "points": [[5, 5]], "radius": 2}}


def send(port, path, body=None, token="", **headers):
    connection = HTTPConnection("127.0.0.1", port)
    try:
        method = "GET" if body is None else "POST"
        connection.request(
            method, path, (body and json.dumps(body)) or b"{}", {"Authorization": f"Bearer {token}", **headers}
        )
        response = connection.getresponse()
        response.content = response.read()
        return response
    finally:
        connection.close()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with opened(unlabelled(tmp_path_factory.mktemp("data"))) as project, serving(project) as served:
        yield served


def test_only_the_app_s_own_page_with_the_token_is_answered(served):
    port, token = served.port, served.tokens.lasting
    assert send(port, "/api/project", {}, token, Host="localhost:9", Origin="http://localhost:9").status == 200
    for wrong in ("", token[:-1], "é"):
        assert send(port, "/api/visit", {"case": 0}, wrong).status == 401
    for headers in (
        {"Host": "elsewhere.example"},
        {"Host": "localhost.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
    ):
        assert send(port, "/api/project", {}, token, **headers).status == 403


def test_the_token_on_the_browser_s_command_line_works_once(served):
    launch = served.tokens.for_launch
    assert send(served.port, "/api/project", {}, launch).status == 401
    assert json.loads(send(served.port, "/api/token", {}, launch).content) == {"token": served.tokens.lasting}
    assert send(served.port, "/api/token", {}, launch).status == 401


def test_no_file_is_served_but_the_page_s_and_that_may_load_nothing_else(served):
    page = send(served.port, "/")
    assert "default-src 'self'" in page.getheader("Content-Security-Policy")
    assert (page.status, page.getheader("Cache-Control")) == (200, "no-store")
    for path in ("/../routes.py", "/%2e%2e/routes.py", "/images/secret00.png"):
        assert send(served.port, path, token=served.tokens.lasting).status == 404


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("visit", {"case": 3}, 400),
        ("visit", {"case": "../a.png"}, 422),
        ("view", {"case": 0, "draft": 7}, 400),
        (
            "tile",
            {"case": 0, "channels": [0], "axis": 0, "index": 0, "top": 0, "left": 0, "side": 10**6, "step": 1},
            422,
        ),
        ("edit", DAB | {"changes": 5}, 409),
        ("edit", DAB | {"edit": DAB["edit"] | {"class_number": 2}}, 400),
        ("edit", DAB | {"edit": DAB["edit"] | {"points": [[-50, -50]]}}, 400),
        ("edit", DAB | {"edit": {"kind": "draw", "points": [[500, 500], [600, 500], [500, 600]]}}, 400),
        ("edit", DAB | {"edit": {"kind": "accept", "target": "none"}}, 400),
        ("edit", DAB | {"edit": {"kind": "restore", "number": 10**30}}, 422),
        ("class", {"number": 1, "name": "a", "colour": "red"}, 422),
        ("train", {"budget_s": 60}, 400),
    ],
)
def test_a_faulty_request_gets_a_message(served, route, body, status):
    response = send(served.port, f"/api/{route}", body, served.tokens.lasting)
    assert response.status == status
    assert json.loads(response.content)["message"]


def test_a_large_request_and_a_taken_port_are_refused(served):
    assert send(served.port, "/api/edit", {}, served.tokens.lasting, **{"Content-Length": str(2**21)}).status == 413
    with pytest.raises(InputError, match="cannot be used"), serving(None, served.port):
        pass


def test_the_command_drafts_without_torch_and_an_edit_survives_its_being_killed(tmp_path, frame_model):
    data = unlabelled(tmp_path / "data")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "speckseg",
        "label",
        data,
        "--no-browser",
        "--model",
        frame_model,
    ]
    with (
        (tmp_path / "imports").open("w") as imports,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=imports) as app,
    ):
        try:
            port, token = re.search(r"http://127.0.0.1:(\d+)/#token=(\S+)", app.stdout.readline().decode()).groups()
            while not json.loads(send(port, "/api/draft", {"case": 0}, token).content)["isReady"]:
                pass
            assert send(port, "/api/edit", DAB, token).status == 200
        finally:
            app.kill()
    imported = (tmp_path / "imports").read_text().split()
    assert ("starlette" in imported, "torch" in imported) == (True, False)
    with opened(data) as project:
        assert Tab(project).classes[5, 5] == 1
