"""A client of the daemon's API."""

import http.client
import json
from contextlib import closing, contextmanager

from edge.daemon import client

USER = "ada-lovelace"


class ApiClient:
    """A point-of-sale client, which also plays the signatures on `pad`."""

    def __init__(self, socket_path, pad):
        self._socket_path = socket_path
        self._pad = pad

    @contextmanager
    def open_response(self, method, url, body=None):
        """Yield the HTTP response, and disconnect when the block ends."""
        with closing(http.client.HTTPConnection("padsign")) as connection:
            connection.sock = client.connect_to_daemon(self._socket_path)
            connection.request(method, url, json.dumps(body) if isinstance(body, dict) else body)
            with closing(connection.getresponse()) as response:
                yield response

    def call_api(self, method, url, body=None):
        """Return the HTTP status and the last event."""
        with self.open_response(method, url, body) as response:
            return response.status, json.loads(response.read().splitlines()[-1])

    def get_error_code(self, method, url, body=None):
        _status, event = self.call_api(method, url, body)
        return event["code"]

    def collect_events(self, resource, body, *signatures):
        """Send a request, play the next signature at each `ready`, and return all events."""
        remaining_signatures = iter(signatures)
        received_events = []
        with client.open_event_stream(self._socket_path, "POST", f"/v1/{resource}", body) as events:
            for event in events:
                received_events.append(event)
                if event["event"] == "ready":
                    self._pad.play(next(remaining_signatures))
        return received_events

    def verify_signature(self, signature, user=USER, **fields):
        def play_on_ready(event):
            if event["event"] == "ready":
                self._pad.play(signature)

        body = {"user": user, "tries": 1, **fields}
        return client.send_request(self._socket_path, "verifications", body, play_on_ready)
