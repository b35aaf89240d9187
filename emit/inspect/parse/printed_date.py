"""Reads the "Last modified" date that a page prints for its readers. Pure."""

import re
from calendar import timegm
from collections.abc import Iterator
from datetime import date
from heapq import merge
from itertools import islice

from emit.inspect.parse.languages import month_numbers

_LABEL = re.compile(
    r"""last\s(?:modified|edited|updated?|changed?|revised)
    | zuletzt\s(?:geändert|bearbeitet|aktualisiert|am(?=.{8,40}(?:geändert|bearbeitet)))
    | letzte\s(?:änderung|aktualisierung|bearbeitung)
    | dernière\s(?:modification|mise\sà\sjour)(?:\sde\scette\spage\sa\sété\sfaite)?
    | última\s(?:modificación|actualización|edición|modificação|atualização|edição)
    | (?:editó|editada|modificada)\s(?:por\súltima\svez|pela\súltima\svez)
    | ultima\smodifica | ultimo\saggiornamento | modificata\sper\sl'ultima\svolta
    | laatst\s(?:gewijzigd|bijgewerkt|bewerkt) | senast\s(?:ändrad|uppdaterad)
    | sidst\s(?:ændret|opdateret) | sist\s(?:endret|oppdatert) | viimeksi\s(?:muutettu|päivitetty)
    | ostatnio\s(?:zmienione|edytowano) | ostatnia\s(?:modyfikacja|aktualizacja)
    | poslední\s(?:úprava|změna|aktualizace) | utolsó\smódosítás | son\s(?:değiştirilme|güncelleme)
    | последнее\s(?:изменение|обновление) | востаннє\sзмінено
    | 最終更新日? | 最后(?:更改|更新|修改|编辑) | 最後(?:更新|修改) | 마지막으로\s수정됨""",  # noqa: RUF001
    re.IGNORECASE | re.VERBOSE,
)
# One for each century, since a pattern with a fixed start is searched several times as fast.
_YEARS = (re.compile(r"19\d\d(?!\d)"), re.compile(r"20\d\d(?!\d)"))
# A date may follow its label after a few short words: "on Monday,".
_DATE = re.compile(
    r"""[^\d.]{0,20}?(?:
      (?P<year>\d{4})\s?[-/.年년]\s?(?P<month>\d\d?)\s?[-/.月월]\s?(?P<day>\d\d?)
    | (?P<first>\d\d?)(?P<separator>[-/.])\s?(?P<second>\d\d?)[-/.]\s?(?P<year2>\d{4})
    | (?P<day3>\d\d?)(?:\.|st|nd|rd|th|er)?\s(?:de\s)?(?P<name3>[^\s\d.,]+)[.,]?\s(?:de\s)?
      (?P<year3>\d{4})
    | \b(?P<name4>[^\s\d.,]+)\.?\s(?P<day4>\d\d?)(?:st|nd|rd|th)?,?\s(?P<year4>\d{4})
    )(?!\d)""",
    re.VERBOSE,
)
# How far before a year its label may begin.
_WINDOW_CHARS = 120
_MAX_YEARS = 2000
_OF_THE_SITE = re.compile(r"site\W{1,3}(?:was\s)?\Z", re.IGNORECASE)


def printed_date(text: str, language: str) -> int | None:
    """Return the start, in UTC, of the day that the text gives as that of its last change.

    Return None unless all such dates in the text mean the same day.
    """
    days = set(_labelled_days(text, language))
    day = days.pop() if len(days) == 1 else None
    return timegm(day.timetuple()) if day else None


def _labelled_days(text: str, language: str) -> Iterator[date | None]:
    # Years are far quicker to find than labels, so labels are only sought near them.
    years = merge(*(century.finditer(text) for century in _YEARS), key=re.Match.start)
    for year in islice(years, _MAX_YEARS):
        near = " ".join(text[max(0, year.start() - _WINDOW_CHARS) : year.end() + 40].split())
        for label in _LABEL.finditer(near):
            found = _DATE.match(near, label.end())
            # Not a date that the window has cut short.
            is_whole = found and (found.end() < len(near) or year.end() + 40 >= len(text))
            if found and is_whole and not _OF_THE_SITE.search(near, 0, label.start()):
                yield _day(found, language)


def _day(found: re.Match[str], language: str) -> date | None:
    year = found["year"] or found["year2"] or found["year3"] or found["year4"]
    if name := found["name3"] or found["name4"]:
        month, day = (
            month_numbers(language).get(name.lower(), 0),
            int(found["day3"] or found["day4"]),
        )
    elif found["month"]:
        month, day = int(found["month"]), int(found["day"])
    else:
        day, month = int(found["first"]), int(found["second"])
        if month > 12:
            day, month = month, day
        elif day <= 12 and day != month and found["separator"] != ".":
            return None  # 03/04/2025 is in March or in April.
    try:
        return date(int(year), month, day)
    except ValueError:
        return None
