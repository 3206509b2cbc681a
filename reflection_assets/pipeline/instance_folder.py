"""Where Dagster keeps a home's run history."""

import os
from pathlib import Path

from reflection_assets.home import BUNDLED, Home
from reflection_assets.storage.disk import locked, replace_file


def own_instance_folder(home: Home) -> Path:
    """Return `.dagster` in the home or, for a bucket, in this disk's cache."""
    return (home.bucket.cache.folder if home.bucket else home.root) / ".dagster"


def instance_folder(home: Home) -> Path:
    """Return the folder of the Dagster instance: DAGSTER_HOME if it is set, or else `.dagster` in the home.

    The latter is given a current copy of the home's dagster.yaml.
    """
    if chosen := os.environ.get("DAGSTER_HOME"):
        return Path(chosen).expanduser()
    own = home.root / "dagster.yaml"
    config = (own if own.exists() else BUNDLED / own.name).read_bytes()
    folder = own_instance_folder(home)
    target = folder / own.name
    with locked(folder / ".lock"):
        if not target.exists() or target.read_bytes() != config:
            replace_file(target, config)
    return folder
