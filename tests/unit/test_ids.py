"""Which parts of a URL are ids, and which addresses are private."""

import random
import string
from ipaddress import ip_address, ip_network

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emit.decide.ids import MAY_BE_COUNTED, MAY_BE_RANDOM, family_of, is_random
from logpipe.rules.actions import names_action
from logpipe.rules.networks import Network, are_all_outside, network_of
from logpipe.rules.secrets import with_token_hashed
from tests.support.tokens import BASE62, UUID, tokens

LOWER = string.ascii_lowercase
PRIVATE = (
    "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 127.0.0.0/8 169.254.0.0/16 ::1 fe80::/10 fc00::/7"
)


@pytest.mark.parametrize(
    ("url", "family"),
    [
        ("/guides/rye", None),
        ("/2024/05/15/top-100-loaves-of-2024", None),
        ("/wiki/XMLHttpRequest", None),
        ("/wiki/iPhone15Pro", None),
        ("/tv/%D9%85%D8%AF%D9%84-KD-55X9000F", None),
        ("/geschwindigkeitsbeschraenkung?sort=name", None),
        ("/order/10432?print=yes", "/order/{id}"),
        ("/invoice-10432.pdf", "/invoice-{id}.pdf"),
        ("/t/some-title/7/cancel-order", "/t/{slug}/{id}/cancel-order"),
        ("/index.php?id=5&view=order", "/index.php?id={id}&view=order"),
        (f"/rechnung/{UUID}.pdf", "/rechnung/{random}.pdf"),
        ("/stories/a-long-title-3fa9c1d2e4b7", "/stories/{random}"),
        ("/notes/my-private-notes-6rsOhK7F/view", "/notes/{random}/view"),
        ("/optout?u=6rsOhK7F", "/optout?u={random}"),
        ("/gift/K7QX-2MZP-9WTB", "/gift/{random}"),
        ("/parcel/940011189922", "/parcel/{random}"),
    ],
)
def test_a_family_is_the_url_without_its_ids(url, family):
    assert family_of(url) == family


# The values that are missed alone are found with their family.
@pytest.mark.parametrize(
    ("alphabet", "length", "least_share"),
    [
        (BASE62, 8, 0.98),
        (BASE62, 22, 0.999),
        (BASE62 + "-_", 11, 0.98),
        (string.hexdigits[:16], 12, 0.999),
        (LOWER + string.digits, 10, 0.98),
        (string.ascii_uppercase + "234567", 16, 0.99),
        (LOWER, 9, 0.8),
        (LOWER, 16, 0.96),
    ],
)
def test_most_tokens_are_random_by_themselves(alphabet, length, least_share):
    urls = tokens("/x/{}", 2000, length, alphabet)
    assert sum(is_random(family_of(url)) for url in urls) >= least_share * len(urls)


def test_few_names_from_real_text_are_taken_for_random():
    words = sorted({*(random.__doc__ + string.__doc__ + ip_network.__doc__).split()})
    words, chance = [word.lower() for word in words if word.isalpha()], random.Random(1)
    names = (glue.join(chance.choices(words, k=3)) for glue in ("-", "_", "") for _ in range(1000))
    assert sum(is_random(family_of(f"/{name}")) for name in names) < 30


def test_sql_passes_over_no_url_with_an_id():
    chance = random.Random(1)
    pieces = [*"aeqxZQ0179-_./?=&", "%C3%A9", "2024", "word", "Name"]
    urls = ["/" + "".join(chance.choices(pieces, k=chance.randint(1, 14))) for _ in range(5000)]
    query = f"SELECT url, {MAY_BE_RANDOM}, {MAY_BE_COUNTED} FROM (SELECT unnest(?) AS url)"
    with duckdb.connect() as db:
        for url, may_be_random, may_be_counted in db.execute(query, [urls]).fetchall():
            family = family_of(url)
            assert may_be_random or not is_random(family), url
            assert may_be_random or may_be_counted or not family, url


@pytest.mark.parametrize(
    ("url", "is_action"),
    [
        ("/event/7/cancel", True),
        ("/newsletter/confirmEmail.php?id=7", True),
        ("/unsub-6rsOhK7F", True),
        ("/m?action=decline&id=7", True),
        ("/abmelden/7", True),
        ("/news/7/council-to-cancel-the-parade", False),
        ("/stories/cancel-culture-3fa9c1d2e4b7", False),
        ("/products/7", False),
    ],
)
def test_an_action_is_named_by_a_short_piece_and_not_by_a_title(url, is_action):
    assert names_action(url) is is_action


def test_a_hash_is_too_short_to_give_its_token_away():
    assert len(with_token_hashed("/s/a8Xk2pQ9/view")) == len("/s/.~") + 4
    assert with_token_hashed("/s/plain") is None


@given(
    st.ip_addresses()
    | st.sampled_from(PRIVATE.split()).flatmap(lambda n: st.ip_addresses(network=n))
)
def test_only_the_private_ranges_are_inside(address):
    plain = getattr(address, "ipv4_mapped", None) or address
    is_private = any(plain in ip_network(one) for one in PRIVATE.split())
    text = f"::ffff:{plain}" if plain != address else str(ip_address(address))
    assert (network_of(text) is Network.INSIDE) is is_private
    assert are_all_outside(["203.0.113.9", text]) is not is_private


@pytest.mark.parametrize(
    ("logged", "network"),
    [
        ("198.18.0.1", Network.OUTSIDE),
        ("10.0.0.5:51234", Network.INSIDE),
        ("[::1]:51234", Network.INSIDE),
        ("10.0.0.5, 192.168.1.1", Network.INSIDE),
        ("10.0.0.5, 203.0.113.9", Network.OUTSIDE),
        ("-", Network.UNKNOWN),
    ],
)
def test_an_address_may_have_a_port_or_be_a_list(logged, network):
    assert network_of(logged) is network
