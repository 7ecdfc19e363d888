"""Serve a folder on loopback in byte ranges, as object stores do, and print the port.

Files under /signed/ need SIGNATURE and, as with a presigned address, answer only to GET. Under
/busy/, each request is refused the first time. Under /cut/, all but the first part breaks off.
"""

import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

SIGNATURE = "expires=9&sig=top%2Fsecret%3D"
refused = set()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        area, _, name = unquote(url.path).strip("/").partition("/")
        file = Path(sys.argv[1], name)
        if area == "signed" and (url.query != SIGNATURE or self.command != "GET"):
            return self.send_error(403)
        if not file.is_file():
            return self.send_error(404)
        request = (self.command, self.path, self.headers.get("Range"))
        if area == "busy" and request not in refused:
            refused.add(request)
            return self.send_error(503)
        whole = part = file.read_bytes()
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        self.send_response(206 if asked else 200)
        if asked:
            start = int(asked[1])
            part = whole[start : int(asked[2]) + 1]
            self.send_header("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(whole)}")
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", str(len(part)))
        self.send_header("ETag", f'"{file.stat().st_mtime_ns}"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(part[: len(part) // 2] if area == "cut" and asked and start else part)

    do_HEAD = do_GET


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
