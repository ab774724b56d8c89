"""An HTTP client for the administration UI, and test data for its requests."""

import base64
import json
import shutil
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np

from edge.common.crypto import generate_id
from edge.protocol.payloads import LockRecord
from edge.service.messages import Enrolment
from trainer.fleet.user_status import import_locks
from trainer.synthetic import SyntheticSubject
from trainer.workspace.database import Workspace

TOKEN = "a-token"
USER = "ada-lovelace"  # The user of the `deployment` fixture.
PX_PER_MM = 6


class AdminUiClient:
    def __init__(self, url, token):
        self._host = urlsplit(url).netloc
        self._token = token

    def send_bytes(self, route, data, **headers):
        """Return the response's status and text."""
        connection = HTTPConnection(self._host, timeout=60)
        headers = {"Authorization": f"Bearer {self._token}", **headers}
        connection.request("POST", f"/api/{route}", data, headers)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    def send_json(self, route, expected_status=200, **body):
        """Return the decoded response, or the last event of a stream."""
        status, text = self.send_bytes(route, json.dumps(body))
        assert status == expected_status, text
        return json.loads(text.splitlines()[-1])


def generate_signatures(seed, count=5):
    return [SyntheticSubject(seed).generate_genuine(index) for index in range(count)]


def to_pointer_strokes(signature, origin_px=(0, 0)):
    """Return each stroke as a list of [t_ms, x_px, y_px, pressure]."""
    xy_px = signature.xy * PX_PER_MM + origin_px
    samples = np.column_stack([signature.t_ms, xy_px, signature.pressure])
    return [samples[signature.stroke == index].tolist() for index in range(signature.stroke_count)]


def to_pointer_source(signature, pointer_type="pen"):
    strokes = to_pointer_strokes(signature)
    return {"type": "pointer", "pointer_type": pointer_type, "strokes": strokes}


def to_uploads(paths):
    return [
        {"type": "file", "name": path.name, "data": base64.b64encode(path.read_bytes()).decode()}
        for path in paths
    ]


def add_users_with_corrupt_references(deployment, names):
    with Workspace(deployment.workspace_directory) as workspace, workspace.open_transaction():
        for name in names:
            workspace.add_user(name, generate_id(), b"", ())


def enrol_at_terminal(deployment, user, seed, supervisor):
    """Enrol `user` at the terminal, and upload the enrolment to the drive."""
    deployment.send_request(Enrolment(user=user, supervisor=supervisor), *generate_signatures(seed))
    deployment.run_edge("update", deployment.drive_directory)


def import_terminal_lockout(deployment, user):
    with Workspace(deployment.workspace_directory) as workspace, workspace.open_transaction():
        subject_id = workspace.get_subject_id(workspace.get_user_row_id(user))
        lock = LockRecord(subject_id, generate_id(), is_released=False, by_desktop=False)
        import_locks(workspace, [lock])


def revert_workspace(deployment):
    """Push a lock and a change of policy, and then switch to a copy of the earlier workspace."""
    copy_directory = shutil.copytree(deployment.workspace_directory, deployment.directory / "copy")
    deployment.run_trainer("lock", USER)
    deployment.run_trainer("settings", "--policy", "strict")
    deployment.run_trainer("push", deployment.drive_directory)
    deployment.workspace_directory = copy_directory
