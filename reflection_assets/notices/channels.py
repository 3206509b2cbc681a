"""The addresses that notices go to. Their URLs are credentials, so none is stored, logged or shown."""

import logging
import os
import re
from collections import Counter
from typing import Any

from reflection_assets.errors import InputError, needing_extra
from reflection_assets.home import Home
from reflection_assets.notices.messages import Message
from reflection_assets.storage.digests import stored_digest

_TAKE_TEXT_AS_IT_IS = ("json", "form", "xml")
# What a chat would turn into a link, or into a call to a person or a whole channel.
_CHAT_MARKUP = re.compile(r"[<@!](?=\S)|\](?=\()")


class Channel:
    """One Apprise URL. Its `name` stays the same when its password changes."""

    def __init__(self, server: Any) -> None:
        self._server = server
        masked = server.url(privacy=True)
        self._scheme = masked.partition(":")[0]
        self.name = f"{self._scheme} {stored_digest(masked.partition('?')[0], _recipients(masked))[:8]}"

    def send(self, message: Message) -> bool:
        """Make one try at delivering a message, and return whether the service took it."""
        import apprise

        if self._scheme.startswith("mailto"):
            body, kind = message.html(), apprise.NotifyFormat.HTML
        else:
            body, kind = message.text(), apprise.NotifyFormat.TEXT
            if not self._scheme.startswith(_TAKE_TEXT_AS_IT_IS):
                body = _CHAT_MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", body)
                self._server.overflow_mode = apprise.OverflowMode.SPLIT  # a chat refuses a long message
        tone = apprise.NotifyType.FAILURE if message.kind == "failure" else apprise.NotifyType.INFO
        return bool(apprise.Apprise([self._server]).notify(body, message.title, tone, body_format=kind))


def channels_of(home: Home) -> list[Channel]:
    """Return the channels that `notify.url_env` names. Raise InputError if they cannot be used."""
    variable = home.settings.notify.url_env
    if variable is None:
        return []
    urls = os.environ.get(variable, "").strip()
    if not urls:
        raise InputError(f"notify.url_env names {variable}, which is not set.")
    with needing_extra("notify", "notify.url_env"):
        import apprise

    logging.getLogger("apprise").propagate = False  # its messages quote the URLs
    servers = apprise.Apprise(asset=apprise.AppriseAsset(app_id="reflection-assets", async_mode=False))
    if not servers.add(urls) or not len(servers):
        raise InputError(
            f"{variable} holds a URL that Apprise cannot use. Write one such as slack://…, with a space "
            f"between several."
        )
    channels = list(map(Channel, {server.url(): server for server in servers}.values()))
    seen = Counter[str]()
    for channel in channels:  # two threads of one chat differ only in an option
        seen[channel.name] += 1
        if seen[channel.name] > 1:
            channel.name += f" ({seen[channel.name]})"
    return channels


def _recipients(url: str) -> list[str]:
    """Return the options of a URL that say who is written to."""
    return sorted(re.findall(r"[?&]((?:to|cc|bcc)=[^&]*)", url))
