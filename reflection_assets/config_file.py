"""Reads config.yaml."""

from pathlib import Path

import yaml

from reflection_assets.settings import Settings


def load_settings(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    return Settings.model_validate(yaml.safe_load(path.read_bytes()) or {})
