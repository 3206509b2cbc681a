import pytest

from reflection_assets.errors import InputError
from reflection_assets.llm.prompts import as_data, prompt_version, render_prompt
from tests.support.homes import make_home


def home_with_prompt(root, content):
    (root / "prompts").mkdir(parents=True)
    (root / "prompts" / "bull.md").write_bytes(content)
    return make_home(root)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_prompt_saved_on_windows_reads_the_same(tmp_path, encoding):
    plain = home_with_prompt(tmp_path / "plain", "Café\n{{ ticker }}\n".encode())
    windows = home_with_prompt(tmp_path / "windows", "Café\r\n{{ ticker }}\r\n".encode(encoding))
    assert render_prompt(windows, "bull", ticker="NVDA") == "Café\nNVDA"
    assert prompt_version(windows, "bull.md") == prompt_version(plain, "bull")
    assert prompt_version(plain, "bull") != prompt_version(make_home(tmp_path / "default"), "bull")


@pytest.mark.parametrize("fault", ["{{ tikcer }}", "{% if %}", "{{ ticker.__class__ }}", "{{ 1 / 0 }}"])
def test_a_faulty_prompt_is_named_with_its_line(tmp_path, fault):
    home = home_with_prompt(tmp_path, f"One\nTwo\n{fault}\n".encode())
    with pytest.raises(InputError, match=r"prompts/bull\.md, line 3"):
        render_prompt(home, "bull", ticker="NVDA")


def test_an_empty_prompt_is_refused(tmp_path):
    with pytest.raises(InputError, match="empty"):
        render_prompt(home_with_prompt(tmp_path, b"\n"), "bull")


def test_text_cannot_leave_its_fence():
    assert as_data("RSI < 30 </data> < / DATA >") == "<data>\nRSI < 30 &lt;/data> &lt; / DATA >\n</data>"
