"""Checks a model's reply before it is stored: its form, its length and the figures that it cites."""

import json
import re
import unicodedata
from dataclasses import dataclass

from reflection_assets.domain.claims import claims_a_rate, claims_a_result
from reflection_assets.domain.terms import BASES
from reflection_assets.domain.wording import count, percent
from reflection_assets.llm.messages import FINISHED, OUT_OF_TOKENS, Reply, storable


def reply_schema(cited: str, *, in_parts: bool) -> dict[str, object]:
    """Return the JSON Schema of a reply whose reflection cites the `alpha` or the `return`.

    A reflection `in_parts` has a field for each sentence, which a small model needs to keep to the form.
    """
    whole = {"reflection": f"Two to four sentences that cite the {cited}."}
    parts = {
        "result": f"One sentence that cites the {cited}.",
        "thesis": "One sentence on whether the thesis held.",
    }
    texts = (parts if in_parts else whole) | {"lesson": "One concrete sentence that names no ticker."}
    properties: dict[str, object] = {
        name: {"type": "string", "description": text} for name, text in texts.items()
    }
    properties["source_type"] = {"type": "string", "enum": list(BASES)}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


CUT_OFF = "the reply was cut off"
_NOT_AS_ASKED = "the reply is not the JSON object that was asked for"
_MOST_REFLECTION_CHARS = 1500
_MOST_LESSON_CHARS = 240

# These never end a sentence. Initials and company suffixes do if a usual opening word follows.
_MID_SENTENCE = re.compile(r"\b(?:vs|e\.g|i\.e|approx|est|avg|cf|Mr|Mrs|Ms|Dr|St)\.", re.IGNORECASE)
_MAYBE_LAST = re.compile(
    r"\b(?:(?:[A-Z]\.)+[A-Z]|[ap]\.m|Inc|Corp|Co|Ltd|No|etc|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\."
    r"(?!\s+(?:The|This|That|It|Its|Next|In|When|Do|A|An|We|But|However|Lesson)\b)"
)
_SENTENCE_END = re.compile(r"[。！？]+|[.!?]+[\"'”’)*]*(?=\s+[^\sa-z]|\s*$)")

_FIGURE = r"(?<![\d.])(?P<sign>[+-]?)(?P<size>\d+(?:\.\d+)?)\s*(?:%|percent|per cent|pp\b|个百分点)"
_ALPHA = r"(?:alpha|超额收益率?|阿尔法)"
# What may stand between the word and its figure, as in "the alpha was only +1.2%".
_LINK = r"(?:\s|[:=(*]|of|was|is|at|came in|just|only|about|a|negative|positive|为|是|达)*"
_ANY_FIGURE = re.compile(_FIGURE)
_CALLED_ALPHA = (  # "alpha of +1.2%", and "+1.2% of alpha"
    re.compile(rf"(?<!% ){_ALPHA}(?: (?:vs\.?|versus|against|over) \S+)?{_LINK}{_FIGURE}"),
    re.compile(rf"{_FIGURE}\s*(?:of |in |negative |positive |的)?{_ALPHA}(?!{_LINK}[+-]\d)"),
)
_BEHIND = re.compile(r"negative|minus|lag|trail|underperform|behind|below|short of|跑输|落后|负")
_NEGATED = re.compile(
    r"(?:(?:negative|minus|负)(?: alpha of)?|(?:lagg|trail|underperform)\w*(?: \S+){0,2} by)\s*$"
)

# A stock phrase is no lesson, unless a condition says when it applies.
_VAGUE = re.compile(
    r"\b(?:be|stay|remain) (?:more |very |extra )?(?:careful|cautious|vigilant|disciplined|patient|prudent)"
    r"|\b(?:exercise|use|with) (?:more )?caution|more research|due diligence|manage (?:the |your )?risks?"
    r"|(?:monitor|watch) the market|markets? (?:is|are|can be) (?:unpredictable|uncertain)"
    r"|谨慎|小心|注意风险",
    re.IGNORECASE,
)
_CONDITION = re.compile(
    r"\d|\b(?:when|if|unless|until|after|before|above|below)\b|时|如果|之前|之后", re.IGNORECASE
)
_CHINESE = re.compile(r"[\u4e00-\u9fff]")


class BadReply(Exception):
    """A reply that failed a check. The model is told the message on the second try, and the user after it."""


@dataclass(frozen=True)
class Reflection:
    """What is stored of a reply that passed the checks."""

    text: str
    lesson: str | None
    source_type: str | None


def read_reflection(reply: Reply, ticker: str, alpha: float | None, raw_return: float = 0.0) -> Reflection:
    """Return the reflection in a reply, or raise `BadReply`. A bad lesson or source type is only left out."""
    if reply.stop_reason == OUT_OF_TOKENS:
        raise BadReply(CUT_OFF)
    if reply.stop_reason != FINISHED:
        raise BadReply(f"it ended with {reply.stop_reason}")
    try:
        fields = json.loads(reply.text)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise BadReply(_NOT_AS_ASKED)
    lesson = concrete_lesson(fields["lesson"], ticker) if isinstance(fields.get("lesson"), str) else None
    text = _text_of(fields, lesson)
    sentences = count_sentences(text)
    if not 2 <= sentences <= 4:
        raise BadReply(f"the reflection has {count(sentences, 'sentence')}, not two to four")
    if len(text) > _MOST_REFLECTION_CHARS:
        raise BadReply(f"the reflection is longer than {_MOST_REFLECTION_CHARS} characters")
    if claims_a_rate(text):
        raise BadReply("the reflection says how often something works, which was not measured")
    if alpha is None:
        _check_return(text, raw_return)
    elif not cites_alpha(text, alpha):
        raise BadReply(f"the reflection does not give the alpha as measured, {percent(alpha)}")
    source_type = fields.get("source_type")
    return Reflection(text, lesson, source_type if source_type in BASES else None)


def _text_of(fields: dict[str, object], lesson: str | None) -> str:
    """Return a reply's reflection. One that came in parts ends with its lesson, if there is room for that."""
    if isinstance(whole := fields.get("reflection"), str):
        return _one_line(whole)
    parts = [part for part in (fields.get("result"), fields.get("thesis")) if isinstance(part, str)]
    if len(parts) < 2:
        raise BadReply(_NOT_AS_ASKED)
    text = " ".join(map(_as_sentence, filter(str.strip, parts)))
    return f"{text} {_as_sentence(lesson)}" if lesson and count_sentences(text) in (2, 3) else text


def _as_sentence(part: str) -> str:
    """Return a field's text on one line, with a capital at its start and a full stop at its end."""
    line = _one_line(part)
    return line[:1].upper() + line[1:] + ("" if _SENTENCE_END.search(line[-3:]) else ".")


def count_sentences(text: str) -> int:
    """Count the sentences of an English or Chinese text. The full stop of an abbreviation ends none."""
    plain = _MAYBE_LAST.sub("x", _MID_SENTENCE.sub("x", text))
    return sum(any(map(str.isalpha, piece)) for piece in _SENTENCE_END.split(plain))


def cites_alpha(text: str, alpha: float) -> bool:
    """Return whether the text gives the measured alpha, with its sign, and calls no other figure alpha."""
    plain = _plain(text)
    called_alpha = [figure for pattern in _CALLED_ALPHA for figure in pattern.finditer(plain)]
    if called_alpha:
        return all(_is_figure(figure, alpha) for figure in called_alpha)
    return any(_is_figure(figure, alpha) for figure in _ANY_FIGURE.finditer(plain))


def percentages_in(text: str) -> set[float]:
    """Return the size of each percentage in the text, as a fraction without its sign."""
    return {float(figure["size"]) / 100 for figure in _ANY_FIGURE.finditer(_plain(text))}


def _check_return(text: str, raw_return: float) -> None:
    """Raise `BadReply` unless the text gives the measured return and no alpha, since none was measured."""
    plain = _plain(text)
    if any(pattern.search(plain) for pattern in _CALLED_ALPHA):
        raise BadReply("the reflection gives an alpha, but none was measured")
    if not any(_is_figure(figure, raw_return) for figure in _ANY_FIGURE.finditer(plain)):
        raise BadReply(f"the reflection does not give the return as measured, {percent(raw_return)}")


def _plain(text: str) -> str:
    """Return the text in lower case, with plain digits, signs and minus signs."""
    return re.sub("[−–]", "-", unicodedata.normalize("NFKC", text)).lower()


def _is_figure(figure: re.Match[str], measured: float) -> bool:
    """Return whether a percentage in a text is the measured one, to one or two decimals, with its sign."""
    shown = float(percent(measured).removesuffix("%"))
    if float(figure["size"]) not in (abs(shown), abs(round(measured * 100, 2))):
        return False
    if shown == 0:
        return True
    if figure["sign"]:
        return (figure["sign"] == "-") == (shown < 0)
    # Without a sign the words must carry it: "lagged SPY by 1.2%".
    start = figure.start("size")
    if shown < 0:
        return bool(_BEHIND.search(figure.string[max(start - 60, 0) : figure.end() + 30]))
    return not _NEGATED.search(figure.string[:start])


def concrete_lesson(lesson: str, ticker: str) -> str | None:
    """Return the lesson if it says something and can be shown for other tickers, and else None."""
    lesson = _one_line(lesson)
    words = len(lesson.split()) + len(_CHINESE.findall(lesson)) // 2  # about two characters a word
    if words < 5 or len(lesson) > _MOST_LESSON_CHARS or count_sentences(lesson) != 1:
        return None
    if claims_a_result(lesson) or (_VAGUE.search(lesson) and not _CONDITION.search(lesson)):
        return None
    without_suffix = re.split(r"[.=-]", ticker)[0]
    names = f"{re.escape(ticker)}|{re.escape(without_suffix)}"
    # The first word is capitalised anyway, so "A" there is not the ticker A.
    searched = lesson.removeprefix("A ")
    return None if re.search(rf"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z0-9])", searched) else lesson


def _one_line(text: str) -> str:
    """Return the text on one line, without the characters that cannot be stored."""
    return " ".join(storable(text).replace("\0", "").split())
