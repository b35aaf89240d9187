"""Compares a page with its own past, and says which differences are edits."""

from collections import defaultdict
from typing import NamedTuple

from emit.inspect.model.site import SiteModel
from emit.inspect.parse.fingerprint import (
    DATE_KEY,
    MAX_STORED,
    TITLE_SLOT,
    VALUES,
    Key,
    Measure,
    Outline,
    differing_keys,
    is_number,
    make_key,
    measure_of,
    slot_of,
)

# With its main text gone and no more own text than this, a page is an error or is half written.
_MAX_STUB_MARKS = 2


class Difference(NamedTuple):
    """`old` is None where the page has gained a mark, and `new` where it has lost one."""

    key: Key
    old: int | None
    new: int | None

    @property
    def amount(self) -> int:
        return ((self.new or 0) - (self.old or 0)) % VALUES

    @property
    def is_in_place(self) -> bool:
        return self.old is not None and self.new is not None


class Comparison(NamedTuple):
    before: Outline
    after: Outline
    epoch: int  # the model's, when `before` was stored
    main_slot: int | None  # that of the longest own text before
    differences: list[Difference]  # in own content, without what has only moved
    has_moved: bool


def compare(before: Outline, after: Outline, epoch: int, model: SiteModel) -> Comparison:
    found = []
    for key in sorted(differing_keys(before, after) - before.unsteady - after.unsteady):
        old, new = before.values.get(key), after.values.get(key)
        is_old_own = old is not None and not model.is_template(key, old)
        if is_old_own or (new is not None and not model.is_template(key, new)):
            found.append(Difference(key, old, new))
        elif old is not None and new is not None and measure_of(key) != Measure.WORDS:
            found.append(Difference(key, old, new))  # from one common price to another
    left = _without_moves(found)
    return Comparison(before, after, epoch, main_slot(before, model), left, len(left) < len(found))


def _without_moves(found: list[Difference]) -> list[Difference]:
    """What one slot has lost and another has gained has only moved."""
    left = []
    by_measure = defaultdict(list)
    for one in found:
        by_measure[measure_of(one.key)].append(one)
    for group in by_measure.values():
        if sum(one.amount for one in group) % VALUES:
            amounts = {one.amount for one in group}
            left += [one for one in group if -one.amount % VALUES not in amounts]
    return left


def main_slot(outline: Outline, model: SiteModel) -> int | None:
    for key, value in outline.values.items():
        is_aside = key in outline.minor or key in outline.unsteady or key == DATE_KEY
        if not is_aside and not model.is_template(key, value):
            return None if slot_of(key) == TITLE_SLOT else slot_of(key)
    return None


def reworded_slots(page: Comparison) -> set[int]:
    return {
        slot_of(key)
        for key in differing_keys(page.before, page.after)
        if measure_of(key) == Measure.WORDS
        # A template's wording is not stored, so its absence before says nothing.
        and (key in page.before.values or any(one.key == key for one in page.differences))
    }


def find_edits(page: Comparison, model: SiteModel, now: int) -> list[Difference]:
    """Return the differences that nothing known about the site explains."""
    if not page.differences:
        return []
    # As a counter comes and goes, so do the words around it: "3 in stock", "sold out".
    noisy_slots = {
        slot_of(one.key)
        for one in page.differences
        if not one.is_in_place and is_number(one.key) and model.is_noisy(one.key, now)
    }
    # Outside the main text, numbers share the verdict on the words around them.
    reworded = reworded_slots(page) - {page.main_slot}
    return [
        one
        for one in page.differences
        if not _is_aside(one, page, model)
        and not _is_site_wide(one, page, model, now)
        and (one.is_in_place or not _is_redesigned(one, page, model))
        and not _follows_from(one, noisy_slots, reworded)
    ]


def _is_aside(one: Difference, page: Comparison, model: SiteModel) -> bool:
    before, after, key = page.before, page.after, one.key
    if key in before.minor or key in after.minor:
        return True
    if key == DATE_KEY:
        return not one.is_in_place
    # A mark that was not stored may have been there all along.
    may_be_old = before.is_partial or page.epoch < model.first_epoch
    return one.old is None and (may_be_old or key in after.outside)


def _is_site_wide(one: Difference, page: Comparison, model: SiteModel, now: int) -> bool:
    return (
        model.is_noisy(one.key, now)
        or model.is_known_shift(one.key, one.amount)
        or page.epoch < model.upheavals.get(one.key, (0, 0))[0]
    )


def _is_redesigned(one: Difference, page: Comparison, model: SiteModel) -> bool:
    """Slots come and go in a redesign. If like pages kept their text, a new one is an edit."""
    is_main = slot_of(one.key) == page.main_slot and measure_of(one.key) == Measure.WORDS
    if page.epoch >= model.redesign_epoch:
        return False
    return not (is_main and model.redesign_kept_text(kind_of_page(page.before, model)))


def kind_of_page(outline: Outline, model: SiteModel) -> int:
    """Return its two longest texts' slots. The first alone may be an article's or a listing's."""
    slots = [slot_of(key) for key in own_marks(outline, model) if not is_number(key)]
    return sum(slot << 24 * place for place, slot in enumerate(slots[:2]))


def _follows_from(one: Difference, noisy_slots: set[int], reworded: set[int]) -> bool:
    slot, measure = slot_of(one.key), measure_of(one.key)
    if measure == Measure.PRICE and one.is_in_place:
        return False
    return slot in noisy_slots or (measure != Measure.WORDS and slot in reworded)


def has_lost_main_text(page: Comparison, model: SiteModel) -> bool:
    return any(
        old is not None and (new is None or model.is_template(key, new))
        for key, old, new in page.differences
        if slot_of(key) == page.main_slot and not is_number(key)
    )


def is_emptied(page: Comparison, model: SiteModel) -> bool:
    """Whether next to nothing is left of a page, which is no state to compare later ones with."""
    if not has_lost_main_text(page, model):
        return False
    before, after = (
        sum(not is_number(key) for key in own_marks(outline, model))
        for outline in (page.before, page.after)
    )
    has_stock_text = make_key(page.main_slot or 0, Measure.WORDS) in page.after.values
    return has_stock_text or (after <= _MAX_STUB_MARKS and after < before)


def is_replaced(page: Comparison, model: SiteModel) -> bool:
    """Whether another page stands in its place: without its text, its title or the template."""
    return (
        has_lost_main_text(page, model)
        and not page.has_moved
        and any(slot_of(one.key) == TITLE_SLOT for one in page.differences)
        and len(model.template) > 1
        and not any(model.is_template(*mark) for mark in page.after.values.items())
    )


def replacement_of(page: Comparison) -> Difference | None:
    """Return the page's old main text with the longest text that has come instead, if it has."""
    key = make_key(page.main_slot or 0, Measure.WORDS)
    changed = {one.key: one for one in page.differences if not is_number(one.key)}
    if key not in changed or page.has_moved:
        return None
    new = (v for k, v in page.after.values.items() if k in changed and slot_of(k) != TITLE_SLOT)
    return changed[key]._replace(new=next(new, None))


def own_marks(outline: Outline, model: SiteModel) -> list[Key]:
    return [
        key
        for key, value in outline.values.items()
        if key not in outline.minor and not model.is_template(key, value)
    ]


def worth_storing(outline: Outline, model: SiteModel) -> Outline:
    """Return the page's own marks and, as room allows, the template's numbers and minor marks."""
    own = own_marks(outline, model)
    is_partial = len(own) > MAX_STORED
    if is_partial and DATE_KEY in own:
        own.insert(1, DATE_KEY)
    values = outline.values
    numbers = (key for key in values if is_number(key))
    minor = (k for k in values if k in outline.minor and not model.is_template(k, values[k]))
    # An unsteady mark that is absent this time is stored too, so that its return is no gain.
    keys = list(dict.fromkeys([*own, *outline.unsteady, *numbers, *minor]))[:MAX_STORED]
    return outline._replace(values={k: values.get(k, 0) for k in keys}, is_partial=is_partial)
