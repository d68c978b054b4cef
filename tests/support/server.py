"""A file server on loopback that can fail in the ways in which real ones do.

It is a process of its own, as GDAL sometimes waits for it while holding the GIL. The first part of
a path picks the behaviour, and each request is logged beside the files.
"""

import json
import re
import sys
import time
from collections import Counter
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

FOLDER, asked = Path(sys.argv[1]), Counter()


def validators(mood, state):
    tag, turn = f'"{state.st_mtime_ns}"', asked[mood, False]
    date = formatdate(state.st_mtime, usegmt=True)
    return {
        "undated": {},
        "weak": {"ETag": "W/" * (turn > 3) + tag},
        "cdn": {"ETag": f'"{turn > 3}"', "Last-Modified": date},
        "mirrors": {"ETag": f'"{turn}"', "Last-Modified": formatdate(turn, usegmt=True)},
    }.get(mood, {"ETag": tag})


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        url = urlsplit(self.path)
        mood, _, name = unquote(url.path).lstrip("/").partition("/")
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        in_the_cells = bool(wanted and int(wanted[1]))
        asked[mood, in_the_cells] += 1
        first_time = asked[mood, in_the_cells] == 1
        if mood == "dropping" and in_the_cells and asked[mood, in_the_cells] <= 12:
            return None
        if mood == "silent" or (mood == "stalling" and in_the_cells):
            return time.sleep(100)
        time.sleep(0.1 * (mood == "slow"))
        if mood.startswith("headless") and self.command == "HEAD":
            return self.send_error(int(mood[-3:]))
        if mood.startswith("limited") and not (FOLDER / "waited").exists():
            wait = mood.removeprefix("limited")
            self.send_response(429)
            self.send_header("Retry-After", wait or formatdate(time.time() + 40, usegmt=True))
            return self.end_headers()
        refusals = {
            404: not (FOLDER / name).is_file(),
            403: (mood == "signed" and url.query != "sig=SECRET,a=1")
            or (mood == "private" and self.headers.get("Authorization") != "Basic bWU6U0VDUkVU")
            or (mood == "keyed" and self.headers.get("X-Key") != "SECRET")
            or (mood == "expiring" and in_the_cells),
            503: mood == "down" or (mood == "busy" and first_time),
        }
        if status := next((status for status, applies in refusals.items() if applies), None):
            return self.send_error(status)

        content, state = (FOLDER / name).read_bytes(), (FOLDER / name).stat()
        start, stop = 0, len(content)
        if wanted and mood != "whole":
            start, stop = int(wanted[1]), min(int(wanted[2]) + 1, stop)
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{len(content)}")
        else:
            self.send_response(200)
        self.send_header("Content-Length", str(stop - start))
        for header in validators(mood, state).items():
            self.send_header(*header)
        self.end_headers()
        if self.command == "GET":
            with (FOLDER / "requests.log").open("a") as log:
                print(json.dumps([name, start, stop]), file=log)
            is_cut = in_the_cells and (mood == "cut" or (mood == "hiccup" and first_time))
            self.wfile.write(content[start : (start + stop) // 2 if is_cut else stop])
        return None


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.handle_error = lambda *_: None
print(server.server_port, flush=True)
server.serve_forever()
