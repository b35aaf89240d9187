"""Writes the XML of images, videos, news and language versions, with no line breaks."""

from collections.abc import Iterable

from emit.inspect.parse.extras import Extras, News, Video
from emit.publish.formats.xml import escaped

_END = b"</url>\n"


def with_extensions(entry: bytes, extras: Extras, base: str, room: int) -> bytes:
    """Return the entry with as much of `extras` as fits in `room` bytes."""
    pieces = [entry.removesuffix(_END)]
    room -= len(entry)
    for piece in map(str.encode, _pieces(extras, base)):
        if len(piece) <= room:
            room -= len(piece)
            pieces.append(piece)
    return b"".join([*pieces, _END])


def _pieces(extras: Extras, base: str) -> Iterable[str]:
    """Yield pieces of XML, the most important first. Each is kept or dropped whole."""
    if extras.news:
        yield _news(extras.news)
    yield "".join(
        f'<xhtml:link rel="alternate" hreflang="{code}" href="{escaped(_absolute(href, base))}"/>'
        for code, href in extras.alternates
    )
    for video in extras.videos:
        yield _video(video, base)
    for image in extras.images:
        yield f"<image:image>{_elements('image', loc=_absolute(image, base))}</image:image>"


def _video(video: Video, base: str) -> str:
    inside = _elements(
        "video",
        thumbnail_loc=_absolute(video.thumbnail, base),
        title=video.title,
        description=video.description,
        content_loc=_absolute(video.content, base),
        player_loc=_absolute(video.player, base),
        duration=str(video.duration_sec or ""),
    )
    return f"<video:video>{inside}</video:video>"


def _news(news: News) -> str:
    publication = _elements("news", name=news.publication, language=news.language)
    article = _elements("news", publication_date=news.date, title=news.title)
    return f"<news:news><news:publication>{publication}</news:publication>{article}</news:news>"


def _elements(prefix: str, **texts: str) -> str:
    return "".join(
        f"<{prefix}:{tag}>{escaped(text)}</{prefix}:{tag}>" for tag, text in texts.items() if text
    )


def _absolute(address: str, base: str) -> str:
    return base + address if address.startswith("/") else address
