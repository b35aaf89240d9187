"""Requests as a load balancer and two CDNs log them."""

import json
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
    return json.dumps(fields, separators=(",", ":")) + "\n"
