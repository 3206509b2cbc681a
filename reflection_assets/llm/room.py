"""How many tokens a reply may take. A reasoning model's thinking counts toward them."""

import logging
import threading
from dataclasses import replace

from reflection_assets.config.providers import DEFAULT_MODEL
from reflection_assets.home import Home
from reflection_assets.llm.messages import MORE_ROOM, OUT_OF_TOKENS, Reply, Request

logger = logging.getLogger(__name__)

_MOST_TOKENS = 32_000
_NEARLY_ALL = 0.9


def ran_out_thinking(reply: Reply, limit: int) -> bool:
    """Return whether a reply was cut off because thinking used up its `limit`, and not because it rambled."""
    used_all = reply.output_tokens is None or reply.output_tokens >= _NEARLY_ALL * limit
    return reply.stop_reason == OUT_OF_TOKENS and used_all and len(reply.text) < limit


class Room:
    """The least limit that the home's model is given: `llm.max_tokens`, or else what was learned of it."""

    def __init__(self, home: Home) -> None:
        self._model = home.settings.llm.model
        self._chosen = home.settings.llm.max_tokens
        self._warehouse = home.warehouse
        self._file = home.warehouse.state("model_room", dict[str, int])
        self._learned = self._file.load().get(self._model)
        self._guard = threading.Lock()
        # Until a model has given a whole reply, a wave of calls might all be paid for in vain.
        self.is_proven = self._model == DEFAULT_MODEL or self._learned is not None

    def around(self, request: Request) -> Request:
        """Return the request with room for the model's thinking."""
        return replace(request, max_tokens=max(request.max_tokens, self._chosen or self._learned or 0))

    def note_whole_reply(self) -> None:
        """Note that the limit was enough."""
        if not self.is_proven:
            self.is_proven = True
            self._save(0)

    def grow(self, too_few: int) -> bool:
        """Learn that thinking used up so many tokens, and return whether there is more room now."""
        if self._chosen or too_few >= _MOST_TOKENS:
            return False
        self._save(min(too_few * MORE_ROOM, _MOST_TOKENS))
        logger.info("%s thinks before it answers. It now has %d tokens for both.", self._model, self._learned)
        return True

    def _save(self, tokens: int) -> None:
        """Raise the learned limit to so many tokens, and keep it for later runs."""
        with self._guard, self._warehouse.lock("model_room"):
            self._learned = max(self._learned or 0, tokens)
            self._file.save(self._file.load() | {self._model: self._learned})
