"""Which source of prices a setting names."""

from pathlib import Path


def is_remote(setting: str) -> bool:
    """Whether `prices.source` names a service, as opposed to files on this machine."""
    return setting.lower() == "yahoo"


def checked_source(typed: str) -> str:
    """A typed `--prices` value as a setting. A path becomes absolute, or it would be relative to the home."""
    from reflection_assets.prices.files.reader import price_files

    if is_remote(typed):
        return "yahoo"
    path = Path(typed).expanduser().resolve()
    price_files(path)
    return str(path)
