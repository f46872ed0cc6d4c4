"""Starts `t1moco review` on the given folder, and checks that it serves its page."""

import re
import subprocess
import sys
from http.cookiejar import CookieJar
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

command = [sys.executable, "-u", "-m", "t1reg_classic", "review", sys.argv[1], "--no-browser"]
with subprocess.Popen(
    command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
) as server:
    try:
        address = next(
            found[0] for line in server.stdout if (found := re.search(r"http://\S+", line))
        )
        with build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar())).open(address) as page:
            assert b"t1moco" in page.read()
    finally:
        server.kill()
