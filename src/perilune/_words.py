"""Figures as people read them."""


def clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    days, minute = divmod(minutes, 24 * 60)
    return f"{f'{days}d ' if days else ''}{minute // 60}:{minute % 60:02}:{second:02}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
