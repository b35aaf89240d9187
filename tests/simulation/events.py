"""Faults that take time, each with the steps that it takes to see them come and go.

Each function takes the world, a random generator of its own, and `meanwhile`: a function that
makes the changes that fall within the fault.
"""

import math

from tests.simulation import changes
from tests.simulation.audit import Step
from tests.simulation.limits import DAY, HOUR, LIMIT_SEC, MINUTE, REFRESH_SEC, page_down_limit_sec
from tests.simulation.website import FOLDERS, OUTAGES, Outage

# Fewer pages than this that fail together may be taken for single pages.
MANY_PAGES = 6


def duration(random, shortest_sec, longest_sec) -> int:
    """Minutes are as likely as hours, and hours as days."""
    return int(math.exp(random.uniform(math.log(shortest_sec), math.log(longest_sec))))


def quiet_day(world, random, meanwhile):
    meanwhile()
    world.step()


def generation(world, random, meanwhile):
    meanwhile()
    world.routine()


def outage(world, random, meanwhile):
    site, kind = world.website, random.choice(list(OUTAGES))
    lasts_sec, folder = duration(random, 3 * MINUTE, 2 * DAY), random.choice(FOLDERS)
    if random.random() < 0.75 or len(site.public(folder)) < MANY_PAGES:
        folder = "/"
    site.outage = Outage(kind, folder, covers_robots=random.random() < 0.3)
    pages, known = site.public(folder), set(site.pages)
    visited = random.sample(pages, random.choice((1, len(pages) // 2, len(pages))))
    world.note(f"{site.outage} for {lasts_sec} s: {len(pages)} pages, {len(visited)} visited")
    world.audit.troubled_until = math.inf
    world.visit(*visited)
    world.step(random.choice(list(Step)))
    # A look just before the end is the worst case for the time to the next one.
    world.wait(lasts_sec)
    meanwhile()
    world.visit(*visited)
    world.step()
    site.outage = None
    world.note("the outage ends")
    # The limits for a new or removed page count from a logged answer that is its own.
    world.visit(*(p for p in site.pages.values() if p.url not in known and not p.is_junk))
    world.visit(*(site.pages[url] for url in world.audit.overdue() if site.pages[url].refusal))
    _settle(world, world.clock.now + LIMIT_SEC["outage"])


def _settle(world, deadline):
    """Run the last two refreshes before the deadline. The second only if it has work left."""
    world.audit.troubled_until = deadline
    world.wait(max(0, deadline - REFRESH_SEC - 1 - world.clock.now))
    world.step()
    world.wait(max(0, deadline - world.clock.now))
    if world.audit.overdue():
        world.step()


def mass_removal(world, random, meanwhile):
    site, refusal = world.website, random.choice(("404", "410", "403"))
    pages = site.public(random.choice(FOLDERS))
    if len(pages) < MANY_PAGES or random.random() < 0.5:
        pages = random.sample(site.public(), len(site.public()) * 2 // 3)
    world.note(f"{len(pages)} of {len(site.public())} pages answer {refusal} from now on")
    for page in pages:
        changes.remove(world, page, refusal, LIMIT_SEC["mass removal"])
    deadline = world.audit.troubled_until = pages[0].unlisted_by
    world.visit(*pages)
    world.step(random.choice(list(Step)))
    world.wait(random.randint(HOUR, 3 * DAY - HOUR))
    meanwhile()
    world.step()
    _settle(world, deadline)
    changes.refill(world, random)
    world.routine()


def page_down(world, random, meanwhile):
    page = random.choice(changes.listed_pages(world))
    down_sec = duration(random, MINUTE, DAY)
    changes.remove(world, page, random.choice(("403", "404", "404", "500")), math.inf)
    world.note(f"{page.url} answers {page.refusal} for {down_sec} s")
    world.visit(page)
    world.step()
    world.wait(down_sec)
    world.step()
    world.note(f"{page.url} is back, and nobody visits it")
    page.refusal, page.listed_by = None, world.clock.now + page_down_limit_sec(down_sec)
    world.wait(page.listed_by - world.clock.now)
    meanwhile()
    world.step()


def damage(world, random, meanwhile):
    name = random.choice(("urls.parquet", "state.json", "inspections.parquet"))
    world.note(f"{name} is {'emptied' if name == 'state.json' else 'cut'}")
    content = (world.catalog / name).read_bytes()
    kept = 0 if name == "state.json" else int(len(content) * random.uniform(0.1, 0.9))
    (world.catalog / name).write_bytes(content[:kept])
    world.audit.may_forget_dates = name == "inspections.parquet"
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
