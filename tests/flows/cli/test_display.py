from flows.cli.display import show_answer


def reasons_shown(contributions, capsys):
    reasons = [{"item": i, "title": None, "contribution": c} for i, c in contributions.items()]
    score = sum(contributions.values())
    entry = {"item": "x", "title": None, "score": score, "source": "model", "reasons": reasons}
    show_answer({"items": [entry]}, as_json=False)
    return [line.split("model")[-1].strip() for line in capsys.readouterr().out.splitlines()[2:]]


def test_negligible_reasons_share_one_line(capsys):
    shown = reasons_shown({"a": 0.5, "b": 1e-18, "c": -3e-18}, capsys)
    assert shown == ["+0.500 a", "+0.000 from 2 more"]


def test_a_strong_reason_against_is_shown(capsys):
    shown = reasons_shown({"a": 0.5, None: 0.2, "b": 0.02, "c": 0.01, "d": -0.3}, capsys)
    assert shown == ["+0.500 a", "-0.300 d", "+0.200 trend", "+0.030 from 2 more"]


def test_a_fallback_item_has_no_figures_for_reasons(capsys):
    reasons = [{"item": None, "title": None, "contribution": 0.0}]
    entry = {"item": "x", "title": None, "score": 0.0, "source": "fallback", "reasons": reasons}
    show_answer({"items": [entry]}, as_json=False)
    assert capsys.readouterr().out.split()[-2:] == ["fallback", "trending"]
