import yaml

from reflection_assets.pipeline.instance_folder import instance_folder
from tests.support.homes import make_home


def test_the_instance_follows_the_homes_dagster_yaml_and_sends_no_telemetry_without_one(tmp_path):
    home = make_home(tmp_path)
    config = instance_folder(home) / "dagster.yaml"
    assert yaml.safe_load(config.read_text())["telemetry"] == {"enabled": False}
    (tmp_path / "dagster.yaml").write_text("retention: {}\n")
    assert instance_folder(home) == tmp_path / ".dagster"
    assert config.read_text() == "retention: {}\n"


def test_dagster_home_wins_and_is_left_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "theirs"))
    assert instance_folder(make_home(tmp_path)) == tmp_path / "theirs"
    assert not (tmp_path / "theirs").exists()
