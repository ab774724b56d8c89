"""Reports the progress of a long operation to a callback, or else with a console progress bar."""

from collections.abc import Callable, Iterable, Iterator

from tqdm import tqdm

ProgressCallback = Callable[[str, int, int], None]  # label, completed count, total count


def iter_with_progress[T](
    items: Iterable[T], total: int, label: str, unit: str, progress: ProgressCallback | None = None
) -> Iterator[T]:
    if progress is None:
        yield from tqdm(items, label, total, unit=unit, delay=2, mininterval=1)
        return
    progress(label, 0, total)
    for completed_count, item in enumerate(items, start=1):
        yield item
        progress(label, completed_count, total)
