"""Telling a reading of the clock, which differs in every run, from a time that is data."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, date, datetime
from email.utils import mktime_tz, parsedate_tz
from typing import Any

_TODAY = re.compile(r"(?i)\b(?:today|current (?:date|time)|the date is|it is now)\b[^\n]{0,80}")
# Seconds. Wide enough for a local time that names no zone.
_AROUND_THE_RUN = 15 * 3600
_YEAR_2000, _YEAR_2100 = 946_684_800, 4_102_444_800


class Clock:
    def __init__(self, run_times: Sequence[float], bare_days: Collection[date] = ()) -> None:
        """`run_times` are when the runs in question started, in seconds since the epoch.

        `bare_days` count as today's date even where the text does not call them that.
        """
        self._bare_days = _spellings(bare_days) if bare_days else None
        self._run_times = run_times
        moments = [time + shift for time in run_times for shift in (-_AROUND_THE_RUN, 0, _AROUND_THE_RUN)]
        # The date of a run, in any time zone.
        days = {datetime.fromtimestamp(max(0, moment), UTC).date() for moment in moments}
        self._years = {str(day.year) for day in days}
        self._today = _spellings(days)

    def without_today(self, text: str, blank: str) -> str:
        """Returns the text with `blank` for the date of a run where the text gives it as today's."""
        if not any(year in text for year in self._years):
            return text
        if self._bare_days:
            text = self._bare_days.sub(blank, text)
        return _TODAY.sub(lambda found: self._today.sub(blank, found[0]), text)

    def names_a_runs_day(self, text: str) -> bool:
        # C's `ctime` puts the time between the day and the year.
        return self._today.search(re.sub(r"\s+(?:\d\d:\d\d:\d\d (?:[A-Z]{3,4} )?)?", " ", text[:60])) is not None

    def is_reading(self, text: str) -> bool:
        """A departure or a deadline is data. A time with a fraction of a second, or one from around the run, is not."""
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            return False
        if time.microsecond:
            # The last instant of a day or an hour is how a period's end is written.
            return not (time.second == 59 and time.microsecond >= 999_000)
        seconds = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        # A time on the minute is more likely an appointment, unless it is the run's own minute.
        is_round = time.second == 0 or time.second == time.minute == 59
        return self.is_around_a_run(seconds, 60 if is_round else _AROUND_THE_RUN)

    def is_around_a_run(self, seconds: float, within: float = _AROUND_THE_RUN) -> bool:
        return any(abs(seconds - run_time) < within for run_time in self._run_times)


def epoch_seconds(value: Any) -> float | None:
    """Returns the moment in this century that a count of seconds, or of fractions of one, stands for."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{9,19}(?:\.[0-9]+)?", value):
        value = float(value)
    if type(value) not in (int, float) or not _YEAR_2000 < value < _YEAR_2100 * 1e9:
        return None
    return next((value / unit for unit in (1, 1e3, 1e6, 1e9) if _YEAR_2000 < value / unit < _YEAR_2100), None)


def http_date_seconds(value: Any) -> float | None:
    """Returns the moment in a header's date, such as `Mon, 21 Sep 2026 14:13:20 GMT`."""
    parts = parsedate_tz(value) if isinstance(value, str) and value.endswith(" GMT") and len(value) < 40 else None
    return mktime_tz(parts) if parts and 2000 <= parts[0] < 2100 else None


def _spellings(days: Iterable[date]) -> re.Pattern[str]:
    """Matches any of the dates, with its weekday and the time of day where those are given."""
    spellings = []
    for day in sorted(days):
        number, month = f"0?{day.day}(?:st|nd|rd|th)?", rf"{day:%b}[a-z]*\.?"
        spellings.append(
            rf"(?:{day:%a}[a-z]*,? )?(?:{day.year}[-/]{day:%m}[-/]{day:%d}|{month} {number},? {day.year}"
            rf"|{number} {month},? {day.year}|0?{day.month}/0?{day.day}/{day.year}"
            rf"|0?{day.day}[./]0?{day.month}[./]{day.year})"
            rf"(?:,? \(?{day:%a}[a-z]*\)?)?"
        )
    return re.compile(
        rf"\b(?:{'|'.join(spellings) or '(?!)'})(?:(?:T|,? | at )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?)?"
    )
