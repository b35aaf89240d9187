"""What can happen in an instant, on a quiet day or in the middle of a fault.

Each function takes the world and a random generator of its own, and runs no step.
"""

import math
import shutil

from tests.simulation.limits import LIMIT_SEC
from tests.simulation.website import FOLDERS, MIN_PAGES
from tests.support import sitemaps
from tests.support.logs import BROWSER, GOOGLEBOT


def listed_pages(world):
    return [page for page in world.website.leaves() if page.url in world.audit.last.lastmods]


def edit(world, random):
    pages = world.website.public()
    for page in random.sample(pages, min(len(pages), random.randint(1, 2))):
        world.note(f"{page.url} is edited")
        world.website.edit(page)
        world.visit(page)


def add_page(world, random, folder=None):
    page = world.website.add(folder or random.choice(FOLDERS))
    world.note(f"{page.url} is created")
    world.visit(page)
    # During an outage its visitor may not have had a 200. Another comes at its end.
    page.listed_by = world.clock.now + LIMIT_SEC["page added"]


def refill(world, random):
    while len(world.website.public()) < MIN_PAGES:
        add_page(world, random)


def remove(world, page, refusal, limit_sec):
    page.refusal, page.listed_by = refusal, math.inf
    page.failed_at, page.unlisted_by = world.clock.now, world.clock.now + limit_sec


def remove_page(world, random):
    page = random.choice(world.website.leaves())
    refusal = random.choice(("403", "403", "login", "404", "redirect", "noindex"))
    remove(world, page, refusal, LIMIT_SEC["page removed"])
    world.note(f"{page.url} answers {page.refusal} from now on")
    world.visit(page)
    refill(world, random)


def forbid_page(world, random):
    page, name = random.choice(world.website.leaves()), random.choice(list(world.website.rules))
    world.note(f"{name} disallows {page.url}")
    world.website.rules[name].append(f"{page.url}$")
    world.write_rules(name)
    refill(world, random)


def ban_scraper(world, random):
    pages, status = listed_pages(world), random.choice((403, 404))
    if not pages:
        return
    pages = random.sample(pages, min(len(pages), random.choice((1, 3, len(pages)))))
    agents = random.choice(([BROWSER], [BROWSER], [GOOGLEBOT], [GOOGLEBOT], [BROWSER, GOOGLEBOT]))
    if len(agents) > 1:  # That may withdraw them, and the site needs its control pages.
        pages = pages[:3]
    world.note(
        f"a banned scraper with {len(agents)} names gets {status} for {len(pages)} pages, "
        f"such as {pages[0].url}"
    )
    world.wait(1)
    for page in pages:
        for agent in agents:
            world.log_line(page.url, status, agent=agent, client="198.51.100.7")


def log_junk(world, random):
    """URLs that are no pages, whatever the log says."""
    status, count = random.choice((200, 404)), random.randint(20, 150)
    world.note(f"{count} made-up URLs are logged with {status}")
    # A number below 1000 is one more word, so such a URL is fetched.
    folder, below = random.choice((*FOLDERS, "/offers/")), random.choice((1000, 10**5))
    for _ in range(count):
        world.log_line(f"{folder}cheap-{random.randrange(below)}", status)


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
    for path in world.www.iterdir():
        path.unlink()
    world.write_rules("robots.txt")
    if random.random() < 0.6:
        world.lose_robots()
    world.note(f"a deploy empties wwwroot, and leaves {len([*world.www.iterdir()])} robots.txt")


def _roll_back(world, random):
    """The emitter compares only the files' times with each other, so the kernel's will do."""
    keeps_times = random.random() < 0.5
    world.note(f"a deploy rolls wwwroot back, with {'old' if keeps_times else 'new'} file times")
    shutil.rmtree(world.www)
    copy = shutil.copy2 if keeps_times else shutil.copy
    shutil.copytree(world.old_www, world.www, copy_function=copy)
    if not (world.www / "robots.txt").read_text().startswith(world.website.robots):
        world.write_rules("robots.txt")
    if not keeps_times:
        world.audit.may_leave |= world.website.pages.keys() - world.first_urls


def _delete_part(world, random):
    if world.audit.last.lastmods:
        part = random.choice(sitemaps.parts(world.www))
        world.note(f"a deploy deletes {part.name}")
        part.unlink()


def _overwrite_robots(world, random):
    world.note("a deploy overwrites robots.txt")
    world.write_rules("robots.txt")


def deploy(world, random):
    random.choice((_empty_wwwroot, _roll_back, _delete_part, _overwrite_robots))(world, random)
    world.wait(LIMIT_SEC["deploy"])
