"""What tables and messages call an input, where they would name a file."""

from reflection_assets.home import Home

PREFIX = "input:"


def label_of_input(name: str) -> str:
    """Return an input's value of `origin_file`."""
    return f"{PREFIX}{name}"


def followed_labels(home: Home) -> list[str]:
    """Return the labels of the inputs that the settings name."""
    return list(map(label_of_input, home.settings.inputs))
