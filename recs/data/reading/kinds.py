"""Kinds of event: which of them show interest, and how many hits each is worth."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recs.data.reading.table import Part, as_text, listed, shown
from recs.errors import RecsError

# Spellings, without case or punctuation, and without the words that `_FILLER` removes.
INTEREST = {
    "view": "view views viewed pv pageview pageviewed detail detailview viewdetail detailpageview "
    "viewcontent visit",
    "click": "click clicks clicked select selected tap",
    "cart": "cart carts addtocart addedtocart addcart cartadd basket addtobasket addedtobasket "
    "addtobag added atc",
    "purchase": "purchase purchases purchased buy bought order orders ordered transaction sale "
    "ordercompleted completedorder placedorder orderplaced purchasecomplete ecommercepurchase",
}
NO_INTEREST = {
    "impression": "impression impressions viewlist listview listviewed viewpromotion "
    "promotionviewed viewsearchresults shown",
    "removal": "removal remove removed removefromcart removedfromcart cartremove removecart "
    "removefrombasket removefromwishlist removedfromwishlist deletefromcart",
    "refund": "refund refunds refunded orderrefunded return returns returned cancel canceled "
    "cancelled cancellation ordercancelled ordercanceled",
    "dislike": "dislike dislikes disliked unlike thumbsdown thumbdown downvote notinterested",
}
_FILLER = re.compile(r"items?|products?")
_GROUPS = {
    spelling: group
    for group, spellings in (INTEREST | NO_INTEREST).items()
    for spelling in spellings.split()
}
_MAX_KINDS = 1_000


def weigh_kinds(
    parts: list[Part], given: Mapping[str, float], notes: list[str]
) -> tuple[dict[str, float], np.ndarray]:
    """Each kind's weight, and each row's index among the kinds. Rows with no kind have ''."""
    texts = [pc.utf8_trim_whitespace(as_text(part.values)).fill_null("") for part in parts]
    kinds = pc.unique(pa.concat_arrays(texts)).sort()
    codes = np.concatenate(
        [
            part.per_row(pc.index_in(text, kinds).to_numpy())
            for part, text in zip(parts, texts, strict=True)
        ]
    )
    names = kinds[:_MAX_KINDS].to_pylist()
    plain = {_plain(kind): weight for kind, weight in given.items()}
    weights = {kind: given.get(kind, _weight(kind, plain)) for kind in names}
    spellings = {_plain(kind) for kind in names}
    if len(spellings - {""}) <= 1:  # a column of one kind tells no rows apart
        lone = "" if spellings == {""} else max(spellings)
        weights = {k: 1.0 if w is None and _plain(k) == lone else w for k, w in weights.items()}
    unknown = [kind for kind, weight in weights.items() if weight is None and kind]
    if unknown or len(kinds) > _MAX_KINDS:
        counts = Counter(dict(zip(names, np.bincount(codes).tolist(), strict=False)))
        found = ", ".join(f"{shown(kind)} ({rows:,})" for kind, rows in counts.most_common(30))
        raise RecsError(
            f"In {parts[0].table.name}, the column {shown(parts[0].column)} has kinds of event "
            f"whose meaning is not known: {listed(unknown)}. Its kinds and their rows are {found}. "
            "Give each a number of hits with --kinds, as in --kinds like=2,share=0, where 0 leaves "
            "a kind out. If the column holds no kinds of event, pass --event none."
        )
    _check_used(given, spellings, notes)
    return {kind: weight or 0.0 for kind, weight in weights.items()}, codes


def _plain(kind: str) -> str:
    folded = unicodedata.normalize("NFKC", kind).casefold()
    return re.sub(r"(?<=\d)\.0$|(?!^-\d)[\W_]", "", folded) or kind


def group_of(kind: str) -> str | None:
    """The known kind of which this is a spelling."""
    return _GROUPS.get(_FILLER.sub("", _plain(kind)))


def _weight(kind: str, given: Mapping[str, float]) -> float | None:
    """The weight given for the kind or its group (`view` for `view_item`), or else the usual."""
    group = group_of(kind)
    if _plain(kind) in given:
        return given[_plain(kind)]
    return None if group is None else given.get(group, float(group in INTEREST))


def _check_used(given: Mapping[str, float], spellings: set[str], notes: list[str]) -> None:
    """A kind may be absent from today's log. But a misspelt one must not pass for that."""
    present = spellings | {group for kind in spellings if (group := group_of(kind))}
    free = present - {_plain(kind) for kind in given}
    for kind in given:
        if _plain(kind) in present:
            continue
        if not group_of(kind) and (close := get_close_matches(_plain(kind), sorted(free), 1, 0.85)):
            raise RecsError(
                f"--kinds names {shown(kind)}, which the log lacks. Correct it to "
                f"{shown(close[0])}, or give that kind a weight too."
            )
        notes.append(f"--kinds names {shown(kind)}, which the log lacks.")
