"""Errors of scripted deployments and of `padsign bundle`."""

from edge.errors import PadsignError


class DeploymentStepError(PadsignError):
    """A command of a scripted deployment had an unexpected exit status or output."""

    code = "deployment_step_failed"


class BundleDirectoryError(PadsignError):
    """Writing a bundle to the output directory would overwrite or mix with other files."""

    code = "bundle_directory_in_use"


class RuntimeDownloadError(PadsignError):
    """A package of the terminal's Python cannot be downloaded, or has the wrong SHA-256."""

    code = "runtime_download_failed"


class WheelDownloadError(PadsignError):
    code = "wheel_download_failed"
