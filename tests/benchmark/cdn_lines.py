"""Requests as a load balancer, two CDNs and the servers that write JSON log them."""

import json
import random
import time
from urllib.parse import quote

from tests.benchmark.traffic import body_bytes

_CLOUDFRONT_FIELDS = """date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem
sc-status cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id
x-host-header cs-protocol cs-bytes time-taken sc-content-type"""


def _stamp(request, pattern) -> str:
    return time.strftime(pattern, time.gmtime(request.at))


def _size(request) -> int:
    return body_bytes(request.target.partition("?")[0])


def alb_line(request) -> str:
    at = _stamp(request, "%Y-%m-%dT%H:%M:%S") + f".{_size(request):06}Z"
    return (
        f"https {at} app/shop/50dc6c495c0c9188 {request.client}:2817 10.0.0.1:80 0.000 0.001 0.000 "
        f"{request.status} {request.status} 34 {_size(request)} "
        f'"GET https://{request.host}:443{request.target} HTTP/1.1" "{request.agent}" '
        f'TLS_AES_128_GCM_SHA256 TLSv1.3 targetgroup/shop/73e2d6bc24d8a067 "Root=1-58337262" '
        f'"{request.host}" "-" 0 {at} "forward" "-" "-" "10.0.0.1:80" "{request.status}" "-" "-"\n'
    )


def cloudfront_line(request) -> str:
    path, _, query = request.target.replace("%", "%25").partition("?")
    values = (
        *(_stamp(request, "%Y-%m-%d\t%H:%M:%S"), "FRA56-P1", _size(request), request.client, "GET"),
        *(
            "d111111abcdef8.cloudfront.net",
            path,
            request.status,
            "-",
            quote(request.agent, "/;():,"),
        ),
        *(
            query or "-",
            "-",
            "Hit",
            "SOX4xwn4XV6Q4rgb7XiVGOHms",
            request.host,
            "https",
            23,
            "0.001",
        ),
        request.content_type,
    )
    return "\t".join(map(str, values)) + "\n"


cloudfront_line.header = f"#Version: 1.0\n#Fields: {' '.join(_CLOUDFRONT_FIELDS.split())}\n"


def cloudflare_line(request) -> str:
    fields = {
        "ClientIP": request.client,
        "ClientRequestHost": request.host,
        "ClientRequestMethod": "GET",
        "ClientRequestURI": request.target,
        "ClientRequestUserAgent": request.agent,
        "EdgeResponseBytes": _size(request),
        "EdgeResponseContentType": request.content_type,
        "EdgeResponseStatus": request.status,
        "EdgeStartTimestamp": _stamp(request, "%Y-%m-%dT%H:%M:%SZ"),
        "RayID": f"{_size(request):016x}",
    }
    return _json_line(fields)


def nginx_json_line(request) -> str:
    """The log_format of conf/nginx.conf."""
    is_fresh = request.status == 304
    fields = {
        "time_iso8601": _stamp(request, "%Y-%m-%dT%H:%M:%S+00:00"),
        "host": request.host,
        "request": f"GET {request.target} HTTP/1.1",
        "status": request.status,
        "body_bytes_sent": 0 if is_fresh else _size(request),
        "remote_user": "",
        "authorization": "",
        "http_user_agent": request.agent,
        "sent_http_content_type": "" if is_fresh else request.content_type,
        "sent_http_etag": _etag(request),
        "sent_http_x_robots_tag": "",
        "remote_addr": request.client,
    }
    return _json_line(fields)


def caddy_line(request) -> str:
    """Caddy logs every header, in no fixed order, and the time to a fraction of a second."""
    rng, is_fresh = random.Random(f"{request.at}{request.target}"), request.status == 304
    sent = {
        "User-Agent": request.agent,
        "Accept": "*/*",
        "Accept-Encoding": "gzip, deflate, br",
        "Accept-Language": "en-US,en;q=0.9" if "Gecko" in request.agent else "",
        "Referer": request.referrer.strip("-"),
        "If-None-Match": _etag(request) if is_fresh else "",
    }
    answered = {
        "Server": "Caddy",
        "Etag": _etag(request),
        "Content-Type": "" if is_fresh else request.content_type,
        "Last-Modified": "Thu, 02 Jan 2025 03:04:05 GMT" if request.status == 200 else "",
    }

    def headers(values):
        shuffled = rng.sample(list(values.items()), len(values))
        return {name: [value] for name, value in shuffled if value}

    fields = {
        "level": "info",
        "ts": request.at + rng.random() * 0.999,
        "logger": "http.log.access.log0",
        "msg": "handled request",
        "request": {
            "remote_ip": request.client,
            "remote_port": str(rng.randrange(32768, 61000)),
            "client_ip": request.client,
            "proto": "HTTP/2.0",
            "method": "GET",
            "host": request.host,
            "uri": request.target,
            "headers": headers(sent),
            "tls": {"resumed": False, "version": 772, "proto": "h2", "server_name": request.host},
        },
        "bytes_read": 0,
        "user_id": "",
        "duration": round(rng.random() / 100, 9),
        "size": 0 if is_fresh else _size(request),
        "status": request.status,
        "resp_headers": headers(answered),
    }
    return _json_line(fields)


def _etag(request) -> str:
    return f'"67760225-{_size(request):x}"' if request.status in (200, 304) else ""


def _json_line(fields) -> str:
    return json.dumps(fields, separators=(",", ":")) + "\n"
