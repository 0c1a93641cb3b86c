"""The names that columns usually have."""

import re
import unicodedata

_ID = ("", "id", "no", "nr", "number", "code", "key", "uuid", "guid", "ref")


def _joined(firsts: str, lasts: tuple[str, ...]) -> set[str]:
    return {first + last for first in firsts.split() for last in lasts}


def _ids(things: str, others: str) -> set[str]:
    return _joined(things, _ID) | {f"id{thing}" for thing in things.split()} | set(others.split())


_WHEN = ("time", "timestamp", "date", "datetime", "ts", "at")
_TIMES = (
    _joined("event invoice order purchase transaction interaction click view visit", _WHEN)
    | _joined("created occurred ordered purchased viewed clicked played rated review", _WHEN)
    | {"timestamp", "time", "date", "datetime", "ts", "dt", "tstamp", "when", "epoch", "created"}
    | {"unixtime", "unixtimestamp", "unixreviewtime", "tdat", "datum", "fecha", "zeitstempel"}
)

# For each role, the names that fit it; then those that stand in only if no column has one of them.
USUAL: dict[str, tuple[set[str], set[str]]] = {
    "user": (
        _ids(
            "user customer visitor client member shopper buyer reviewer anonymous cust",
            "uid userpseudoid fullvisitorid distinctid anonid",
        ),
        _ids("session visit", "username customername email customeremail accountid deviceid"),
    ),
    "item": (
        _ids(
            "item product movie article sku",
            "iid stockcode asin isbn songid trackid artistid bookid videoid contentid gameid "
            "businessid recipeid animeid listingid postid productsku itemsku lineitemsku",
        ),
        {"itemname", "productname", "title", "song", "track", "artist", "book", "url", "pageurl"}
        | {"pageid", "variantid", "ean", "upc", "gtin"},
    ),
    "time": (
        _TIMES | _joined(" ".join(_TIMES), ("utc", "ms", "millis", "micros")),
        {"day", "step", "seq", "sequence"},
    ),
    "value": (
        {"value", "count", "counts", "hits", "plays", "playcount", "hitcount", "eventcount"}
        | {"listencount", "viewcount", "clickcount"},
        set(),
    ),
    "rating": ({"rating", "ratings", "stars", "starrating", "bookrating", "overall"}, set()),
    "quantity": (
        {"quantity", "qty", "orderquantity", "quantityordered", "qtyordered", "lineitemquantity"},
        {"units"},
    ),
    "event": (
        _joined("event action interaction behavior behaviour activity", ("", "type", "name"))
        | {"eventkind"},
        {"type", "kind"},
    ),
    "title": (
        {"title", "name"} | _joined("item product movie article book prod", ("title", "name")),
        {"description", "label", "displayname"},
    ),
    "available": (
        {"available", "isavailable", "availability", "instock", "isinstock"},
        {"active", "isactive"},
    ),
}
CLICK_FLAGS = {"click", "clicked", "isclick", "isclicked", "label"}
_ROLES = {name: role for role, tiers in reversed(USUAL.items()) for name in set.union(*tiers)}


def plain(name: str) -> str:
    """A name without case, spacing, punctuation, or a suffix such as `:token` or `(UTC)`."""
    name = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r":(token|float)$|(?<=.)\(.*\)$|[\W_]", "", name)


def role_of(name: str) -> str | None:
    """The role that a column of this name would have."""
    return _ROLES.get(plain(name))
