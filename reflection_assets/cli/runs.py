"""The commands that set a home up and run it: `demo`, `init`, `run` and `ui`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from reflection_assets.bucket.address import is_url
from reflection_assets.cli.options import (
    AsOf,
    Json,
    Prices,
    Upgrade,
    command_line,
    home_option,
    open_home,
    open_to_write,
)
from reflection_assets.cli.server import following_first_week, run_until_stopped, serving_site
from reflection_assets.cli.summaries import show_diagnosis, show_dry_run, show_findings, show_run
from reflection_assets.cli.terminal import exit_with_json, say, show_check
from reflection_assets.config.providers import DEFAULT_MODEL, DEFAULT_PROVIDER, PROVIDERS
from reflection_assets.errors import InputError

if TYPE_CHECKING:
    from reflection_assets.home import Home

_GRAPH_PAGE = "/asset-groups?expanded=" + ",".join(
    f"global@global:{group}" for group in ("inputs", "outcomes", "memory", "review", "delivery")
)


def demo() -> None:
    """Run everything on the bundled sample, with no key and no network."""
    from reflection_assets.api.review_agent import ReviewAgent
    from reflection_assets.defs.launch import run_everything
    from reflection_assets.home import Home, folder_to_write
    from reflection_assets.pipeline.scaffold import DEMO_PICKS, write_demo_home

    folder = home_option.get() or "demo-home"
    with folder_to_write(folder) as root:
        write_demo_home(root)
        say(f"Demo in {folder}: generated trades on real prices, with six planted habits.", "bold")
        home = Home.open(folder)
        results = run_everything(
            home, [home.path(DEMO_PICKS)], replace=True
        )  # over an earlier release's sample
    show_run(home, results.assets, results.warnings)
    command = command_line(folder)
    say(f"\nTry next: {command} site, ui or findings. For your own: {command_line('my-home')} init")
    show_diagnosis(results.assets)
    show_findings(home)

    thesis = "Riding the earnings hype"
    say(f'\n$ {command} check GE Buy "{thesis}" --field mood=calm --field setup=range', "dim")
    show_check(ReviewAgent(home).check("GE", "Buy", thesis, fields={"mood": "calm", "setup": "range"}))


def init(
    llm: Annotated[
        str | None,
        Option(
            help="Let a paid model write the reflections: anthropic or openai. Theses are sent to it.",
            metavar="PROVIDER",
        ),
    ] = None,
) -> None:
    """Write a new home: settings, prompts, an inbox and an empty log."""
    from reflection_assets.home import find_home, folder_to_write
    from reflection_assets.pipeline.scaffold import name_provider, write_home

    if llm is not None and llm.lower() not in PROVIDERS:
        raise InputError(f"--llm takes {' or '.join(PROVIDERS)}, not {llm!r}.")
    with folder_to_write(home_option.get()) as root:
        added = write_home(root)
        if llm is not None:
            name_provider(root, llm.lower())
    place = find_home(home_option.get())
    if added:
        say(f"Wrote to {place}: {', '.join(added)}")
    elif llm is None:
        say(f"{place} is already a home. Nothing was changed.")
    if llm is not None:
        _show_model()
    command = command_line(home_option.get())
    say(f"Next, import picks:  {command} run picks.csv")
    say(f'or log one:          {command} add NVDA Buy "Why you would buy it"')


def _show_model() -> None:
    """Say what a newly named provider is sent, and what it still needs."""
    from reflection_assets.llm.keys import key_variable, read_variable

    settings = open_home().settings.llm
    budget = f"up to ${settings.daily_budget_usd:g} a day"
    say(f"llm.provider is {settings.provider}. Runs send it theses and results, and spend {budget}.")
    variable = key_variable(settings)
    if variable and not read_variable(variable):
        say(f"Set {variable} in the environment.")
    if settings.provider != DEFAULT_PROVIDER and settings.model == DEFAULT_MODEL:
        say("Set llm.model, llm.input_usd_per_mtok and llm.output_usd_per_mtok in config.yaml.")


def run(
    files: Annotated[
        list[Path] | None,
        Argument(help="Files of picks or trades: a table, a log, or the export of a broker or a bot."),
    ] = None,
    prices: Prices = None,
    as_of: AsOf = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the model calls and their cost. Change nothing.")
    ] = False,
    replace: Annotated[
        bool,
        Option(
            "--replace", help="Let other content win over a stored decision, and let an input lose many rows."
        ),
    ] = False,
    upgrade: Upgrade = False,
    refresh_prices: Annotated[
        bool, Option("--refresh-prices", help="Get whole price histories again.")
    ] = False,
    vanished: Annotated[
        Literal["remove", "keep"] | None,
        Option(help="What to do with picks that their file no longer holds."),
    ] = None,
    json: Json = False,
) -> None:
    """Import files, and bring every asset up to date."""
    from reflection_assets.pipeline.dry_run import rehearse
    from reflection_assets.prices.source import is_remote
    from reflection_assets.runner import Options

    if dry_run:
        home = open_home(as_of=as_of, prices=prices)
        home.refresh(whole=True)
        asked = Options(files=_to_import(home, files), replace=replace, upgrade=upgrade, vanished=vanished)
        summaries = rehearse(home, asked)
        if json:
            exit_with_json(summaries)
        show_dry_run(home, summaries)
        return
    from reflection_assets.defs.launch import run_everything

    with open_to_write(as_of=as_of, prices=prices) as home:
        results = run_everything(
            home,
            _to_import(home, files),
            replace=replace,
            upgrade=upgrade,
            refresh_prices=refresh_prices,
            vanished=vanished,
        )
    if json:
        exit_with_json(vars(results))
    show_run(home, results.assets, results.warnings)
    show_diagnosis(results.assets)
    show_findings(home)
    if prices and not is_remote(prices) and is_remote(open_home().settings.prices.source):
        setting = f"prices: {{source: {home.settings.prices.source}}}"
        say(f"\n--prices holds for one run. To keep it, set in config.yaml: {setting}", "dim")


def _to_import(home: "Home", files: list[Path] | None) -> list[Path]:
    """Return the named files, once each is known to be readable. A URL names a file of the home."""
    from reflection_assets.tabular.text import check_size

    paths = [home.path(str(file)) if is_url(file) else file for file in files or ()]
    for path in paths:
        check_size(path)
    return paths


def ui(
    port: Annotated[int, Option(help="The port to listen on.")] = 3000,
    host: Annotated[str, Option(help="The address to listen on. The UI has no login.")] = "127.0.0.1",
) -> None:
    """Start the Dagster UI, with the daemon that runs the sensor and the weekly schedule."""
    from reflection_assets.home import BUNDLED
    from reflection_assets.pipeline.instance_folder import instance_folder
    from reflection_assets.reports.site.inputs import SITE_ADDRESS_VARIABLE, SITE_FOLDER

    home = open_home()
    folder = instance_folder(home)
    environment = {**os.environ, "REFLECTION_HOME": home.location, "DAGSTER_HOME": str(folder)}
    say(f"Starting the UI at http://{host}:{port}{_GRAPH_PAGE}\nStop it with Ctrl+C.", "bold")
    arguments = ["-m", "dagster", "dev", "-w", str(BUNDLED / "workspace.yaml"), "-h", host, "-p", str(port)]
    no_advert = ["-W", "ignore:Function `dev_command`"]  # for `dg dev`, which is another package
    # A page of the UI may not link to a file, so the site is served beside it.
    with (
        serving_site(home.path(SITE_FOLDER), host, port + 1) as address,
        following_first_week(home, host, port),
    ):
        environment[SITE_ADDRESS_VARIABLE] = address
        # In its own folder: Dagster warns of any dagster.yaml in the current one but its own.
        raise Exit(run_until_stopped([sys.executable, *no_advert, *arguments], folder, environment))
