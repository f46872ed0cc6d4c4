"""The server's guards and answers, without a browser."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from cohorts import FIT_ONLY, examination, table
from reviews import batch, patient

import t1reg_classic as t1
from t1reg_classic import decisions
from t1reg_classic.batch import measure, refresh
from t1reg_classic.cli import main
from t1reg_classic.review import Server
from t1reg_classic.review.app import create_app
from t1reg_classic.review.desk import Desk
from t1reg_classic.review.pictures import packed

STORED = Path(__file__).parents[1] / "stored"


class Window:
    """What the page does, on Flask's test client."""

    def __init__(self, out, reader="AB"):
        self.client = create_app(Desk(out, reader), "token").test_client()

    def get(self, path, **options):
        return self.client.get(f"/token/{path}", buffered=True, **options)

    def queue(self):
        return self.get("api/queue").json["examinations"]

    def row(self, study="P1"):
        return next(row for row in self.queue() if row["study"] == study)

    def open(self, study="P1"):
        self.path = f"api/examinations/{self.row(study)['key']}"
        self.shown = self.get(self.path).json
        return self.shown

    def decide(self, n, headers=None, **decision):
        own = self.shown["slices"][n]
        made = [{"result": own["result"], "map": own["map"], "decision": decision}]
        body = {"seen": self.shown["seen"], "decisions": made}
        answer = self.client.post(f"/token/{self.path}/decisions", json=body, headers=headers)
        self.shown = answer.json if answer.status_code == 200 else self.shown
        return answer


@pytest.fixture
def window(out):
    window = Window(out)
    window.open()
    return window


@pytest.mark.skipif(os.name != "posix", reason="Wine lists no sockets")
def test_it_listens_on_loopback_alone_with_a_new_token_and_ends_with_the_tables_written(out):
    with Server(out) as first, Server(out) as second:
        listening = {
            own.laddr for own in psutil.Process().net_connections() if own.status == "LISTEN"
        }
        decisions.decide(
            out / patient(out)["native_results"].split()[0], decisions.Reject("Motion")
        )
    addresses = [urlsplit(server.address) for server in (first, second)]
    assert {("127.0.0.1", address.port) for address in addresses} <= listening
    assert addresses[0].path != addresses[1].path
    assert len(addresses[0].path) > 32
    assert patient(out)["native_t1_segments"] == "10"


@pytest.mark.parametrize("start", ["/", "/toke/", "/tokens/", "/t%C3%B6ken/"])
def test_nothing_is_served_without_the_token(window, start):
    for path in ("", "main.js", "api/queue", window.path):
        assert window.get(path).status_code == 200
        assert window.client.get(start + path).status_code == 403


def test_other_hosts_are_refused_but_not_a_tunnel(window):
    for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80"):
        assert window.get("api/queue", headers={"Host": host}).status_code == 403
    for host in ("localhost:9000", "127.0.0.1:9000"):
        assert window.get("api/queue", headers={"Host": host}).status_code == 200


def test_other_origins_are_refused(window, out):
    for origin in ("http://example.test", "http://localhost:9000", "null"):
        assert window.decide(0, {"Origin": origin}, kind="accept").status_code == 403
    assert decisions.history(out) == []
    assert window.decide(0, {"Origin": "http://localhost"}, kind="accept").status_code == 200


def test_the_page_may_load_nothing_but_its_own_files(window):
    headers = window.get("").headers
    policy = dict(part.split(" ", 1) for part in headers["Content-Security-Policy"].split("; "))
    assert (policy["default-src"], policy["frame-ancestors"]) == ("'none'", "'none'")
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    assert headers["Cache-Control"] == "no-store"


def test_no_name_leads_out_of_the_folder(window, out):
    (out.parent / "thumbnail.jpg").write_bytes(b"private")
    assert window.get(f"api/thumbnails/{window.row()['picture']}").status_code == 200
    for path in ("api/thumbnails/..", "api/thumbnails/%2E%2E", "../guards.py", "..%2Fguards.py"):
        assert window.get(path).status_code in {400, 404}
    window.shown["slices"][0]["result"] = "../other"
    assert window.decide(0, kind="accept").status_code == 400


@pytest.mark.parametrize("linked", ["", "thumbnail.jpg", "t1.nii.gz"])
@pytest.mark.skipif(os.name != "posix", reason="links need privileges on Windows")
def test_no_link_leads_out_of_the_folder(window, out, linked):
    name = window.row()["picture"]
    outside = (out / name / linked).rename(out.parent / f"outside-{linked}")
    (out / name / linked).symlink_to(outside)
    again = Window(out)
    for path in (f"api/thumbnails/{name}", window.path):
        assert "leads out of the folder" in again.get(path).json["error"]


def test_folder_names_are_shown_and_written_nowhere(window, out):
    assert window.row()["folder"] == window.shown["folder"] == "Quill Ada"
    window.decide(0, kind="comment", text="Seen")
    refresh(out)
    files = [file for file in out.rglob("*") if file.is_file() and b"Quill" in file.read_bytes()]
    assert files == [out / "sources.csv"]


def test_bad_requests_get_a_reason_and_store_nothing(window, out):
    assert "reason" in window.decide(0, kind="reject", reason="").json["error"]
    assert "no slice 5" in window.decide(0, kind="accept", slice_index=5).json["error"]
    assert window.client.post(f"/token/{window.path}/decisions", data="{").status_code == 400
    assert "no examination" in window.get("api/examinations/nobody").json["error"]
    assert decisions.history(out) == []


def test_two_windows_lose_nothing(window, out):
    other = Window(out, "CD")
    other.open()
    window.decide(0, kind="comment", text="First")
    refusal = other.decide(0, kind="comment", text="Second")
    assert (refusal.status_code, "AB" in refusal.json["error"]) == (409, True)
    first = other.decide(0, kind="accept").json["slices"][0]
    assert (first["comment"], first["state"]) == ("First", "accepted")


def test_a_review_and_a_running_batch_lose_nothing(window, out, manifest, tmp_path):
    examination(5, 1, long_axis=False).write(tmp_path / "new")
    lines = ["study,path,hct", f"P1,{manifest.parent / 'Quill Ada'},0.42", "P3,new,0.4"]
    (tmp_path / "more.csv").write_text("\n".join(lines), encoding="utf-8")

    def meanwhile(finished, _):
        window.decide(0, kind="reject", reason=f"Step {finished}")
        refresh(out)

    batch(tmp_path / "more.csv", out, progress=meanwhile)
    last = decisions.history(out)[-1].decision.reason
    assert last in {row["reason"] for row in table(out / "exclusions.csv")}
    assert patient(out)["native_t1_segments"] == "10"
    assert patient(out, "P3")["ecv_global_pct"]
    assert len(table(out / "patients.csv")) == len(window.queue()) == 3


def test_the_queue_counts_progress_and_takes_back_a_changed_map(window, out, manifest):
    scores = [row["score"] for row in window.queue()]
    assert scores == sorted(scores)
    window.decide(0, kind="reject", reason="Motion")
    assert [window.row()[name] for name in ("state", "judged", "rejected")] == ["open", 1, 1]
    for n in range(1, 6):
        window.decide(n, kind="accept")
    assert window.row()["state"] == "done"

    options = replace(FIT_ONLY, fit=t1.fitting.FitOptions(efficiency_factor=1.035))
    batch(manifest, out, options=options, overwrite=True)
    assert [window.queue()[0][name] for name in ("study", "state")] == ["P1", "stale"]
    assert window.decide(1, kind="accept").status_code == 409
    assert [entry["text"] for entry in window.open()["slices"][0]["stale"]] == ["Rejected: Motion"]


def test_an_excluded_frame_of_the_post_contrast_scan_reaches_ecv(window, out):
    before = window.shown
    n = next(n for n, own in enumerate(before["slices"]) if own["contrast"] == "post")
    after = window.decide(n, kind="exclude frame", frame=2).json
    ecv = [[shown["patient"][f"ecv_{k:02}_pct"] for k in range(1, 7)] for shown in (before, after)]
    assert ecv[0] != ecv[1]
    assert after["patient"] == json.loads(json.dumps(measure(out, after["key"]).patient))
    assert after["slices"][n]["t1"] != before["slices"][n]["t1"]
    assert after["slices"][n]["frames"] == before["slices"][n]["frames"]


def test_packed_images_keep_their_order_and_their_gaps():
    image = np.array([[1200.5, np.nan, 3], [-40, 5000, 0]], np.float32)
    data = packed(image)
    (low, step), codes = np.frombuffer(data[:8], "<f4"), np.frombuffer(data[8:], "<u2")
    values = np.where(codes == 65535, np.nan, low + step * codes)
    np.testing.assert_allclose(values.reshape(3, 2).T, image, atol=0.05)


def test_a_plain_folder_of_the_last_releases_results_opens(tmp_path):
    name = t1.open_result(STORED / "result-1").name
    window = Window(shutil.copytree(STORED / "result-1", tmp_path / name))
    (own,) = window.open(window.queue()[0]["study"])["slices"]
    assert len(window.get(own["t1"]).data) == 8 + 2 * 24 * 20
    square = [[8, 8], [8, 12], [12, 12], [12, 8]]
    answer = window.decide(0, kind="region", name="vial", contour=square)
    assert answer.json["slices"][0]["rows"][-1]["t1_ms"] > 0


def test_a_folder_without_results_is_refused(tmp_path):
    outcome = CliRunner().invoke(main, ["review", str(tmp_path)])
    assert (outcome.exit_code, "holds no result" in outcome.output) == (1, True)
    assert not list(tmp_path.iterdir())
