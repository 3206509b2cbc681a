from datetime import date

import pytest

from reflection_assets.config.config_file import load_settings
from reflection_assets.config.settings import Settings
from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from tests.support.homes import ROOT

KEY = "sk-ant-api03-MadeUpForThisTest0123456789"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "config.yaml")

    return load


def test_no_file_and_empty_sections_give_the_defaults(tmp_path, load):
    assert load_settings(tmp_path / "config.yaml") == Settings()
    for text in ["", "# nothing\n", "---\n", "returns:\nimports:\n  columns:\n  timezone: None\n"]:
        assert load(text) == Settings()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_the_shipped_file_saved_on_windows(load, encoding):
    text = "# réglages\n" + (ROOT / "config.yaml").read_text(encoding="utf-8")
    text = text.encode("cp1252", "replace").decode("cp1252").replace("\n", "\r\n")
    assert load(text, encoding) == load_settings(ROOT / "config.yaml") != Settings()


def test_values_are_read_as_they_were_meant(load):
    settings = load(
        "Returns:\n  Holding-Days: 010\n  benchmark: ON\n  benchmarks: {.l: isf.l}\n"
        "review_agent:\n\xa0\xa0max_positive_ratio: 0,6\n  regime_aware_enabled: Yes\t\n"
        "imports: {sheet: 2024, columns: {ticker: No}}\n"
        "prices: {source: Yahoo, vouched: {acme: [2024-03-06]}}\n"
    )
    assert (settings.returns.holding_days, settings.returns.benchmark) == (10, "ON")
    assert settings.returns.benchmarks == {".L": "ISF.L"}
    assert (settings.review_agent.max_positive_ratio, settings.review_agent.regime_aware_enabled) == (
        0.6,
        True,
    )
    assert (settings.imports.sheet, settings.imports.columns) == ("2024", {"ticker": "No"})
    assert (settings.prices.source, settings.prices.vouched) == ("yahoo", {"ACME": [date(2024, 3, 6)]})


def test_anchors_and_merges(load):
    settings = load("prices: &shared {max_concurrency: 2}\nllm: {<<: *shared, provider: rules}")
    assert (settings.llm.max_concurrency, settings.llm.provider) == (2, "rules")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("returns:\n  holding_day: 5", r"line 2: returns\.holding_day is not .* returns\.holding_days"),
        ("retruns: {}", "line 1: retruns is not .* returns"),
        ("llm:\n  holding_days: 5", r"line 2: .* wrong section.* returns\.holding_days"),
        ("returns:\nholding_days: 5", r"line 2: .* returns\.holding_days"),
        ("returns.holding_days: 5", "line 1: .* below `returns:`"),
        ("returns:\n  holding_days: 0", r"line 2: returns\.holding_days cannot be '0'"),
        ("returns:\n  holding_days: true", "whole number"),
        ("returns:\n  extra_horizons: [1, soon]", r"line 2: returns\.extra_horizons cannot be 'soon'"),
        ("returns:\n  entry: open", "same_close"),
        ("returns: 5", "line 1: returns must hold keys"),
        ("- a", "the file must hold keys"),
        ("llm: {daily_budget_usd: '1,000'}", "cannot be '1,000'"),
        ("timezone: Mars", "line 1: timezone cannot be 'Mars'"),
        ("llm: {}\nLLM: {}", "line 2: llm is set twice, first on line 1"),
        ("returns:\n\tholding_days: 5", "line 2: .* tab"),
        ("llm:\n  model: 'open\n", "not valid YAML"),
        ("llm: {}\n\x07", "line 2: holds a character"),
        ("timezone: !!python/name:os.sep ''", "YAML tag"),
        ("imports:\n  default_rating: Maybe", r"line 2: imports\.default_rating"),
        ("imports:\n  columns: {tikker: Code}", r"line 2: imports\.columns.* ticker"),
        ("a: &a [*a]", "alias"),
        pytest.param("a: " + "[" * 5000, "nested deeper", id="deep"),
        pytest.param("#" * (limits.MAX_CONFIG_BYTES + 1), "limit of 1 MiB", id="large"),
        pytest.param(
            "k0: &k0 [x]\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(12)),
            "aliases unfolded",
            id="aliases",
        ),
    ],
)
def test_a_fault_is_refused_by_name_and_line(load, text, message):
    with pytest.raises(InputError, match=rf"config\.yaml.*{message}"):
        load(text)


def test_every_fault_is_listed_at_once(load):
    with pytest.raises(InputError, match=r"line 1: timezone .*\n.*line 2: lmm"):
        load("timezone: Mars\nlmm: {}")


@pytest.mark.parametrize(
    "text",
    ["llm: {api_key: KEY}", "llm: {model: KEY}", "timezone: KEY", "KEY: 1", "KEY", "a: *KEY", "a: 'KEY"],
)
def test_an_api_key_is_refused_and_never_shown(load, text):
    with pytest.raises(InputError) as refusal:
        load(text.replace("KEY", KEY))
    assert "madeup" not in str(refusal.value).lower()


def test_a_folder_in_place_of_the_file(tmp_path):
    with pytest.raises(InputError, match="folder"):
        load_settings(tmp_path)


def test_a_merged_key_gives_way_and_is_no_repeat(load):
    settings = load("llm: {max_concurrency: 3, <<: [{model: a, max_concurrency: 2}, {model: b}]}")
    assert (settings.llm.max_concurrency, settings.llm.model) == (3, "a")


def test_an_unknown_key_hides_no_fault_of_the_imports(load):
    with pytest.raises(InputError, match=r"line 1: foo .*\n.*line 2: imports\.default_rating"):
        load("foo: 1\nimports: {default_rating: Maybe}")
