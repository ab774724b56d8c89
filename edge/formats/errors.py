"""The subclasses of FormatError. Each takes the constructor arguments of PadsignError."""

from edge.errors import FormatError

CORRUPT_FILE_REMEDY = "the file is cut off or damaged, so copy or export it again"
SINGLE_SIGNATURE_REMEDY = "save one signature per file"


class UnsupportedFormatError(FormatError):
    """The file is in an unknown format, or in a known format that has no reader."""

    code = "unsupported_format"


class FormatLimitError(FormatError):
    """The file exceeds a limit on its size, nesting depth or number of items."""

    code = "format_limit_exceeded"


class MultipleSignaturesError(FormatError):
    """The file contains more than one signature."""

    code = "multiple_signatures"


class MissingHeaderError(FormatError):
    """No row of a table is a header with the required columns."""

    code = "missing_header"


class LossyConversionError(FormatError):
    """The output format cannot represent the signature."""

    code = "lossy_conversion"


def add_file_name(error: FormatError, file_name: str) -> FormatError:
    """Return a copy of `error` whose cause starts with `file_name`."""
    return type(error)(f"{file_name}: {error.cause}", error.remedy, details=error.details)
