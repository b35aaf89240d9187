"""What can happen in an instant, on a quiet day or in the middle of a fault.

Each function takes the world and a random generator of its own, and runs no step.
"""

import math
import shutil

from tests.simulation.limits import LIMIT_SEC
from tests.simulation.website import FOLDERS, MIN_PAGES, ROBOTS
from tests.support import sitemaps
from tests.support.logs import BROWSER, GOOGLEBOT


def listed_pages(world):
    return [page for page in world.website.public() if page.url in world.audit.last.lastmods]


def edit(world, random):
    for page in random.sample(world.website.public(), random.randint(1, 2)):
        world.note(f"{page.url} is edited")
        world.website.edit(page)
        world.visit(page)


def add_page(world, random):
    page = world.website.add(random.choice(FOLDERS))
    world.note(f"{page.url} is created")
    world.visit(page)
    # During an outage its visitor may not have had a 200. `events.outage` sends another.
    page.listed_by = world.clock.now + LIMIT_SEC["page added"]


def refill(world, random):
    while len(world.website.public()) < MIN_PAGES:
        add_page(world, random)


def remove(world, page, refusal, limit_sec):
    page.refusal, page.listed_by = refusal, math.inf
    page.unlisted_by = world.clock.now + limit_sec


def remove_page(world, random):
    page = random.choice(world.website.public())
    remove(world, page, random.choice(("403", "403", "login", "404")), LIMIT_SEC["page removed"])
    world.note(f"{page.url} answers {page.refusal} from now on")
    world.visit(page)
    refill(world, random)


def ban_scraper(world, random):
    pages, status = listed_pages(world), random.choice((403, 404))
    pages = random.sample(pages, min(len(pages), random.choice((1, 3, len(pages)))))
    agent = random.choice((BROWSER, GOOGLEBOT))
    world.note(f"a banned scraper gets {status} for {len(pages)} pages, such as {pages[0].url}")
    world.wait(1)
    for page in pages:
        world.log_line(page.url, status, agent=agent, client="198.51.100.7")


def log_junk(world, random):
    """URLs that are no pages, whatever the log says."""
    status, count = random.choice((200, 404)), random.randint(20, 150)
    world.note(f"{count} made-up URLs are logged with {status}")
    folder = random.choice((*FOLDERS, "/offers/"))
    for _ in range(count):
        world.log_line(f"{folder}cheap-{random.randrange(10**5)}", status)


def serve_junk(world, random):
    """Pages that do answer, and outnumber the real ones, but are visited only once."""
    if any(world.website.pages[url].is_junk for url in world.audit.last.lastmods):
        return  # A second burst would only cost time.
    count = random.randint(100, 120)
    world.note(f"a crawler walks through {count} generated pages")
    for _ in range(count):
        page = world.website.add("/generated/")
        page.is_junk, page.unlisted_by = True, world.clock.now + LIMIT_SEC["junk"]
        world.visit(page)


def _empty_wwwroot(world, random):
    world.note("a deploy empties wwwroot")
    for path in world.www.iterdir():
        path.unlink()
    (world.www / "robots.txt").write_text(ROBOTS)


def _roll_back(world, random):
    world.note("a deploy rolls wwwroot back to the first day")
    shutil.rmtree(world.www)
    shutil.copytree(world.old_www, world.www)


def _delete_part(world, random):
    part = random.choice(sitemaps.parts(world.www))
    world.note(f"a deploy deletes {part.name}")
    part.unlink()


def _overwrite_robots(world, random):
    world.note("a deploy overwrites robots.txt")
    (world.www / "robots.txt").write_text(ROBOTS)


def deploy(world, random):
    random.choice((_empty_wwwroot, _roll_back, _delete_part, _overwrite_robots))(world, random)
    world.wait(LIMIT_SEC["deploy"])
