"""Small logs for the reader's tests."""

import pytest

from recs import RecsError, read_events


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name, and return the path."""

    def save(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def pairs(events):
    """Each event's user and item."""
    frame = events.to_frame()
    return list(zip(frame["user"], frame["item"], strict=True))


def refusal(source, read=read_events, **options):
    """The message with which the source is refused."""
    with pytest.raises(RecsError) as caught:
        read(source, **options)
    return str(caught.value)


def says(message, *words):
    """Whether the message holds all of the words. It is printed, for a test that fails."""
    print(message)
    return all(word in message for word in words)
