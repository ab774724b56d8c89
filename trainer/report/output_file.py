"""The report's output file. It overwrites only an unedited report that has the same inputs."""

import hashlib
import json
from pathlib import Path

from edge.common.files import read_bounded_file
from edge.common.output_files import OutputFile
from edge.common.serialisation import serialise_value
from trainer.report.case import ForensicCase

_MAX_PAGE_BYTES = 64 * 1024**2


class ReportFile:
    """The file ends in an HTML comment with a digest of the report's inputs and its content."""

    def __init__(
        self,
        path: Path,
        case: ForensicCase,
        case_name: str | None,
        input_path: Path | None,
        *,
        force: bool,
    ) -> None:
        identity = json.dumps([case_name, case.user, case.sha256]).encode()
        serialised_references = serialise_value(tuple(case.references))
        self._inputs_digest = hashlib.sha256(identity + serialised_references).digest()
        self._output_file = OutputFile(
            path,
            input_paths=[input_path],
            is_own_output=self._is_same_report,
            force=force,
            exists_cause="exists and is not an unedited report on this case and input",
        )

    def write(self, page: str) -> None:
        content = page.encode(errors="backslashreplace")
        self._output_file.write(content + self._create_trailer(content))

    def _create_trailer(self, content: bytes) -> bytes:
        digest = hashlib.sha256(self._inputs_digest + content).hexdigest()
        return f"\n<!-- padsign report {digest} -->\n".encode()

    def _is_same_report(self, path: Path) -> bool:
        if path.stat().st_size > _MAX_PAGE_BYTES:
            return False
        data = read_bounded_file(path, _MAX_PAGE_BYTES)
        trailer_length = len(self._create_trailer(b""))
        content = data[:-trailer_length]
        return data == content + self._create_trailer(content)
