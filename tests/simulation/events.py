"""Faults that take time, each with the steps that it takes to see them come and go.

Each function takes the world, a random generator of its own, and `meanwhile`: a function that
makes the changes that fall within the fault.
"""

import math
import shutil
from dataclasses import replace

from emit.store.catalog import DATABASE, Table
from emit.store.opening import read_catalog
from tests.simulation import changes
from tests.simulation.audit import Step
from tests.simulation.limits import (
    CONFIRM_SEC,
    DAY,
    HOUR,
    LIMIT_SEC,
    MINUTE,
    REFRESH_SEC,
    WATCHED_SEC,
    back_off_limit_sec,
)
from tests.simulation.website import BOARD, ERROR_TEXTS, FOLDERS, Outage, token

_OUTAGES = ("403", "404", "500", "redirect", "noindex", *ERROR_TEXTS)


def duration(random, shortest_sec, longest_sec) -> int:
    """Minutes are as likely as hours, and hours as days."""
    return int(math.exp(random.uniform(math.log(shortest_sec), math.log(longest_sec))))


def quiet_day(world, random, meanwhile):
    meanwhile()
    world.step()


def generation(world, random, meanwhile):
    meanwhile()
    world.routine()


def _some_folder(world, random) -> str:
    """Return a folder that is not all of the site. If there is none, fill one."""
    listed = [page.url for page in changes.listed_pages(world)]
    sizes = {folder: sum(url.startswith(folder) for url in listed) for folder in FOLDERS}
    if folders := [folder for folder, size in sizes.items() if 2 <= size <= len(listed) - 2]:
        return random.choice(folders)
    for folder in (*FOLDERS, *FOLDERS):
        changes.add_page(world, random, folder)
    world.step()
    return random.choice(FOLDERS)


def _begin_outage(world, random, outage, lasts_sec):
    """Return the pages whose visitors show it in the log."""
    site, listed = world.website, world.audit.last.lastmods
    site.outage = outage
    pages = [page for page in site.public(outage.folder) if page.url in listed]
    visited = random.sample(pages, random.choice((1, max(1, len(pages) // 2), len(pages))))
    world.note(f"{outage} for {lasts_sec} s: {len(pages)} pages, {len(visited)} visited")
    if outage.says_nothing:
        world.audit.troubled_until = math.inf
    else:
        for page in pages:
            page.unlisted_by = world.clock.now + LIMIT_SEC["page removed"]
    world.visit(*visited, *(page for page in site.pages.values() if page.is_secret))
    world.step(random.choice((Step.REFRESH, Step.REFRESH, Step.GENERATION)))
    return visited


def _expect_back(world, pages, down_sec) -> int:
    """Set the time by which the withdrawn pages must be listed again, and return the latest."""
    now = world.clock.now
    failed = [
        p.url for p in world.website.pages.values() if p.refusal and p.failed_at > now - WATCHED_SEC
    ]
    for page in pages:
        folder = page.url.rpartition("/")[0] + "/"
        takes_turns = folder != "/" and any(url.startswith(folder) for url in failed)
        limit_sec = back_off_limit_sec(down_sec) if takes_turns else LIMIT_SEC["return"]
        page.listed_by, page.unlisted_by = now + limit_sec, math.inf
    return max((page.listed_by for page in pages), default=now)


def _step_at(world, deadline):
    """Run the last two refreshes before the deadline. The second only if it has work left."""
    world.wait(max(0, deadline - REFRESH_SEC - 1 - world.clock.now))
    world.step()
    world.wait(max(0, deadline - world.clock.now))
    if world.audit.overdue():
        world.step()


def _await_return(world, pages, down_sec):
    deadline = _expect_back(world, pages, down_sec)
    _step_at(world, world.clock.now + LIMIT_SEC["return"])
    if any(page.url not in world.audit.last.lastmods for page in pages):
        _step_at(world, deadline)


def _outage(world, random, meanwhile, folder):
    site, lasts_sec = world.website, duration(random, 3 * MINUTE, 2 * DAY)
    known, began_at = set(site.pages), world.clock.now
    outage = Outage(random.choice(_OUTAGES), folder, covers_robots=random.random() < 0.3)
    visited = _begin_outage(world, random, outage, lasts_sec)
    # A look just before the end is the worst case for the time to the next one.
    world.wait(lasts_sec)
    meanwhile()
    doubted = [page for page in site.public() if page.url in world.audit.may_leave]
    world.visit(*visited)
    world.step()
    site.outage = None
    world.note("the outage ends")
    # The limits for a new or removed page count from a logged answer that is its own.
    world.visit(*(p for p in site.pages.values() if p.url not in known and not p.is_junk))
    if not outage.says_nothing:
        _await_return(world, site.public(folder), world.clock.now - began_at)
        return
    world.visit(*(site.pages[url] for url in world.audit.overdue() if site.pages[url].refusal))
    # After a 500 each page has its own back-off.
    late = doubted if outage.kind == "500" else []
    for page in late:
        page.listed_by = world.clock.now + back_off_limit_sec(DAY)
    world.audit.troubled_until = world.clock.now + LIMIT_SEC["outage"]
    _step_at(world, world.audit.troubled_until)
    if any(page.url not in world.audit.last.lastmods for page in late):
        _step_at(world, late[0].listed_by)


def site_outage(world, random, meanwhile):
    _outage(world, random, meanwhile, "/")


def folder_outage(world, random, meanwhile):
    _outage(world, random, meanwhile, _some_folder(world, random))


def closed_site(world, random, meanwhile):
    """It opens again once the sitemap is empty, so that the seed can go on."""
    site, began_at = world.website, world.clock.now
    outage = Outage(random.choice(("403", "404")), covers_robots=random.random() < 0.5)
    visited = _begin_outage(world, random, outage, LIMIT_SEC["site closed"])
    deadline = world.clock.now + LIMIT_SEC["site closed"]
    world.wait(3 * DAY - MINUTE)
    meanwhile()
    world.visit(*visited)
    world.step()
    world.wait(deadline - 1 - world.clock.now)
    site.outage, world.audit.troubled_until = replace(outage, has_lasted=True), deadline
    for page in site.public():
        page.unlisted_by = deadline
    world.step()
    site.outage = None
    world.note("the site opens again")
    _await_return(world, site.public(), world.clock.now - began_at)


def closed_section(world, random, meanwhile):
    site, refusal = world.website, random.choice(("404", "410", "403", "login", "noindex"))
    if random.random() < 0.7:
        pages = site.public(_some_folder(world, random))
        listed = [page for page in pages if page.url in world.audit.last.lastmods]
        visited = random.choice((pages, [random.choice(listed)]))
    else:
        pages = visited = random.sample(site.leaves(), len(site.leaves()) * 2 // 3)
    world.note(
        f"{len(pages)} of {len(site.public())} pages answer {refusal} from now on, "
        f"{len(visited)} visited"
    )
    for page in pages:
        changes.remove(world, page, refusal, LIMIT_SEC["page removed"])
    world.visit(*visited)
    world.step()
    world.wait(duration(random, CONFIRM_SEC // 4, DAY))
    changes.refill(world, random)
    meanwhile()
    world.step()


def page_down(world, random, meanwhile):
    page = random.choice(changes.listed_pages(world))
    refusal = random.choice(("403", "404", "404", "500", "redirect", *ERROR_TEXTS))
    # A new text that stays on one page alone can't be told from a rewrite.
    down_sec = duration(random, MINUTE, HOUR - MINUTE if refusal in ERROR_TEXTS else DAY)
    changes.remove(world, page, refusal, LIMIT_SEC["page removed"])
    world.note(f"{page.url} answers {page.refusal} for {down_sec} s")
    world.visit(page)
    world.step()
    world.wait(down_sec)
    world.step()
    world.note(f"{page.url} is back, and nobody visits it")
    page.refusal = None
    world.wait(_expect_back(world, [page], down_sec) - world.clock.now)
    meanwhile()
    world.step()


def passing_rule(world, random, meanwhile):
    site, rule = world.website, random.choice((*FOLDERS, "/"))
    name = random.choice(list(site.rules))
    world.note(f"{name} disallows {rule}")
    site.rules[name].append(rule)
    world.write_rules(name)
    world.step()
    world.wait(duration(random, MINUTE, 2 * DAY))
    world.note("the rule is lifted")
    site.rules[name].remove(rule)
    world.write_rules(name)
    meanwhile()
    world.step()


def churn(world, random, meanwhile):
    """A job board, on which a third of the ads end each day and as many are new."""
    site, is_counted = world.website, random.random() < 0.5
    index = site.pages.get(BOARD) or site.add_at(BOARD)
    size = max(len(site.leaves(BOARD)), 3 * random.randint(2, 7))
    for day in range(4):
        world.wait(DAY if day else 0)
        ended = site.leaves(BOARD)[: size // 3] if day else []
        for page in ended:
            changes.remove(world, page, random.choice(("404", "410")), LIMIT_SEC["page removed"])
        new = [
            site.add_at(f"{BOARD}{5000 + len(site.pages) if is_counted else token(random)}")
            for _ in range(size - len(site.leaves(BOARD)))
        ]
        world.note(f"{len(ended)} ads end, and {len(new)} are new")
        links = (f'<li><a href="{ad.url}">Ad</a></li>' for ad in site.leaves(BOARD))
        index.body = f"<ul>{''.join(links)}</ul>{index.body.rpartition('</ul>')[2]}"
        site.edit(index)
        for page in (index, *new):
            page.listed_by = world.clock.now + LIMIT_SEC["page added"]
        world.visit(*ended, *new, *[index] * (not day or random.random() < 0.5))
        if day == 2:
            meanwhile()
        world.step()


def restored_backup(world, random, meanwhile):
    site, data, backup = world.website, world.project.data, world.project.folder / "backup"
    world.note("DataDir is backed up")
    shutil.copytree(data, backup)
    known, backup_at = set(site.pages), world.clock.now
    world.wait(duration(random, MINUTE, DAY))
    closed = random.sample(changes.listed_pages(world), random.choice((1, 2, 6)))
    world.note(f"{len(closed)} pages turn private")
    for page in closed:
        changes.remove(world, page, random.choice(("403", "login")), LIMIT_SEC["page removed"])
    world.visit(*closed)
    changes.refill(world, random)
    changes.edit(world, random)
    meanwhile()
    world.step(random.choice(list(Step)))
    world.wait(duration(random, MINUTE, DAY))
    world.note("DataDir is restored")
    shutil.rmtree(data)
    backup.rename(data)
    new = [page for page in site.public() if page.url not in known]
    world.audit.note_restore(backup_at, {page.url for page in new})
    for page in new:
        page.listed_by = math.inf
    for page in closed:
        page.failed_at = world.clock.now
    world.step()
    world.wait(MINUTE)
    world.visit(*new)
    for page in new:
        page.listed_by = world.clock.now + LIMIT_SEC["page added"]
    world.step()


def damage(world, random, meanwhile):
    table = random.choice((Table.URLS, None, Table.INSPECTIONS))
    file = read_catalog(world.catalog).file(table) if table else world.catalog / DATABASE
    world.note(f"the table {table} is cut" if table else "the database is emptied")
    content = file.read_bytes()
    file.write_bytes(content[: int(len(content) * random.uniform(0.1, 0.9))] if table else b"")
    world.audit.may_forget_dates = table is Table.INSPECTIONS
    meanwhile()
    world.wait(LIMIT_SEC["damage"])
    world.step()
    # An emitter that has stopped leaves a sitemap that looks whole, so it must show a new page.
    changes.add_page(world, random)
    world.step()


def clock_jump(world, random, meanwhile):
    world.clock.ahead_sec = random.choice((365, 365, 40, random.randint(2, 9))) * DAY
    world.note(f"the clock jumps {world.clock.ahead_sec // DAY} days ahead")
    pages = world.website.public()
    meanwhile()
    world.visit(*random.sample(pages, random.choice((0, 3, len(pages) // 2))))
    for _ in range(random.choice((1, 1, 2))):
        world.step(random.choice(list(Step)))
        world.wait(duration(random, MINUTE, 6 * HOUR))
    world.clock.ahead_sec = 0
    world.note("the clock is corrected")
    world.wait(LIMIT_SEC["clock"])
    world.step()
