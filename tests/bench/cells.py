"""Results as text."""

from collections.abc import Mapping, Sequence

from .measure import Result


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


def duration(seconds: float) -> str:
    for unit, size in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds / 1e-9)} ns"


def cells_of(result: Result) -> dict[str, str]:
    def speed(seconds: float) -> str:
        if result.per is None:
            return duration(seconds)
        return f"{number(result.per[0] / seconds)} {result.per[1]}/s"

    cells = {"Work": result.name, "Cores": str(result.cores), "corelane": speed(result.seconds)}
    cells |= dict.fromkeys(["Peer", "Speed-up (range)", "Target"], "")
    if result.peer_seconds is not None:
        low, high = number(min(result.ratios)), number(max(result.ratios))
        cells["Peer"] = f"{speed(result.peer_seconds)}, {result.peer}"
        cells["Speed-up (range)"] = f"**{number(result.ratio)}×** ({low}–{high})"
    if result.at_least is not None:
        cells["Target"] = f"{result.at_least:g}×" + (", **missed**" if result.is_missed else "")
    return cells | result.columns


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    """With a column for every heading that has a value in some row."""
    every = dict.fromkeys(heading for row in rows for heading in row)
    headings = [heading for heading in every if any(row.get(heading) for row in rows)]
    lines = [headings, ["---"] * len(headings)]
    lines += [[row.get(heading, "").replace("|", r"\|") for heading in headings] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
