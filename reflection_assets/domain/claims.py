"""Spots results that a model states and nobody measured. A threshold, such as "after a 10% rise", is none."""

import re

_SMALL = r"(?:\d[\d,]*|one|two|three|four|five|six|seven|eight|nine|ten|twenty|(?:a )?hundred)"
_SHARE = r"(?:\d+(?:\.\d+)? ?(?:%|percent|per cent)|\w+ percent|half|(?:two|three)[- ](?:thirds|quarters))"
_CASES = r"(?:time|cases|occasions|trades|calls|setups|signals|instances|attempts)"
_RATE = r"(?:(?:win|hit|success|failure|loss|strike)[- ](?:rate|ratio)|accuracy|odds|chance|probability)"
_CLAIMS_A_RATE = re.compile(
    rf"{_SHARE} of (?:\w+ ){{0,2}}{_CASES}\b|{_SHARE} (?:\w+ )?{_RATE}|{_RATE} (?:\w+ ){{0,5}}{_SHARE}"
    rf"|\b{_SMALL} (?:times (?:out of|in)|out of) (?:every )?{_SMALL}\b(?! (?:conviction|sessions))"
    rf"|\b(?:wins?|won|los(?:es?|t)|works?|fails?) {_SMALL} (?:of|in) {_SMALL}\b(?! (?:sessions|days))"
    r"|(?:胜率|成功率|概率|命中率)[^。，\d]{0,6}\d|\d ?[%％]的(?:时间|情况|概率|胜率)",
    re.IGNORECASE,
)
_RESULT = (
    r"(?:wins?|loses?|returns?|yields?|gains?|earns?|averages?|beats?|outperforms?|underperforms?|pays?)"
)
_CLAIMS_A_YIELD = re.compile(
    rf"\b(?:it|they|this|these|such|that|which)\b(?: [\w-]+){{0,3}} {_RESULT} (?:\S+ ){{0,3}}[+-]?{_SHARE}"
    rf"|{_SHARE}(?: \w+){{0,2}} on average"
    r"|\b(?:average|mean|typical) (?:\w+ )?(?:return|alpha|gain|loss) (?:\w+ )?[+-]?\d"
    r"|\b(?:always|never) (?:wins|works|loses|fails|pays)\b|平均(?:收益|回报)",
    re.IGNORECASE,
)


def claims_a_rate(text: str) -> bool:
    """Return whether the text says how often something works. A conviction such as 8 out of 10 does not."""
    return bool(
        _CLAIMS_A_RATE.search(re.sub(r"(?i)(?:conviction|confidence)(?: of| was)? \d+ out of \d+", "", text))
    )


def claims_a_result(lesson: str) -> bool:
    """Return whether a lesson says how often calls work, or what they yield.

    A lesson speaks of calls in general, so a yield that it states is unmeasured too.
    """
    return claims_a_rate(lesson) or bool(_CLAIMS_A_YIELD.search(lesson))
