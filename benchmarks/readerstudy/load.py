"""Fifty readers at once on loopback, with a kill of the server halfway.

    uv run benchmarks/readerstudy/load.py [--pause SECONDS] [--side PIXELS] [--browser]

A scripted reader's wait runs from sending an answer until it holds the next screen and all its pictures, none of them
fetched ahead. With --browser one of the fifty is Chromium, timed in the page from Enter to the next screen's frame.
"""

import argparse
import http.client
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from readerstudy.example import write_example
from readerstudy.store import open_store
from readerstudy.templates import Template

READERS, SCREENS, LIMIT_SECONDS = 50, 3 + 2 * 12 + 5, 150
_TIMED_ENTER = """() => new Promise((resolve) => {
    const start = performance.now();
    const painted = () => requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - start) / 1000)));
    const observer = new MutationObserver(() => { observer.disconnect(); painted(); });
    observer.observe(document.body, { attributeFilter: ["data-position"] });
    dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
})"""


@dataclass
class Load:
    port: int
    pause: float
    deadline: float = field(default_factory=lambda: time.monotonic() + LIMIT_SECONDS)
    acknowledged: dict = field(default_factory=dict)
    waits: list = field(default_factory=list)
    retried: list = field(default_factory=list)
    halfway: threading.Event = field(default_factory=threading.Event)

    def think(self, generator):
        if time.monotonic() > self.deadline:
            raise TimeoutError("The benchmark ran out of time.")
        time.sleep(generator.uniform(0, 2 * self.pause))

    def scripted(self, reader, path):
        connection, generator = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20), random.Random(reader)

        def fetch(address, body=None):
            connection.request("POST" if body else "GET", path + address, body)
            response = connection.getresponse()
            assert response.status == 200, (response.status, response.read())
            return response.read()

        state = json.loads(fetch("state"))
        while not state["finished"]:
            given = {asked["name"]: generator.choice(asked["options"])["value"] for asked in state["questions"]}
            body = json.dumps({"position": state["position"], "given": given, "seconds": 1}).encode()
            self.think(generator)
            start, failed = time.perf_counter(), False
            while True:
                try:
                    following = json.loads(fetch("answer", body))
                    self.acknowledged[reader, state["position"]] = given
                    for address in following.get("pictures", {}).values():
                        fetch(address)
                    break
                except (OSError, http.client.HTTPException):
                    connection.close()
                    failed = True
                    time.sleep(0.2)
                    self.think(generator)
            (self.retried if failed else self.waits).append(time.perf_counter() - start)
            state = following
            if len(self.acknowledged) >= READERS * SCREENS // 2:
                self.halfway.set()

    def in_browser(self, page, path):
        generator, waits = random.Random(0), []
        page.goto(f"http://127.0.0.1:{self.port}{path}")
        page.wait_for_selector("#help")
        while page.locator("#finished").is_hidden():
            if page.locator("#help").is_visible():
                page.keyboard.press("Enter")
            for key in "y3333":
                page.keyboard.press(key)
            self.think(generator)
            wait = page.evaluate(_TIMED_ENTER)
            if page.locator("#message").is_hidden():
                waits.append(wait)
        return waits


def start_server(folder, port):
    command = [sys.executable, "-m", "readerstudy", "serve", str(folder), "--port", str(port)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    printed = "".join(iter(lambda: re.sub(r"^Ctrl.*\n", "", process.stdout.readline()), ""))
    links = re.findall(r"(reader\d+) +http://127\.0\.0\.1:(\d+)(\S+)", printed)
    return process, int(links[0][1]), {reader: path for reader, _, path in links}


def lost(folder, acknowledged):
    with open_store(folder) as store:
        stored = {(answer.reader, answer.position): answer.given for answer in store.answers()}
    return sum(stored.get(key) != given for key, given in acknowledged.items()), len(stored)


def measure(folder, pause, page):
    server, port, paths = start_server(folder, 0)
    servers, load = [server], Load(port, pause)

    def kill_and_restart():
        assert load.halfway.wait(LIMIT_SECONDS)
        server.kill()
        server.wait()
        before = dict(load.acknowledged)
        print(f"Killed after {len(before):,} acknowledged answers; lost: {lost(folder, before)[0]}")
        servers.append(start_server(folder, port)[0])

    try:
        with ThreadPoolExecutor(READERS + 1) as pool:
            own = paths.pop("reader01") if page else None
            jobs = [pool.submit(kill_and_restart), *(pool.submit(load.scripted, *link) for link in paths.items())]
            if page:
                show("Chromium", load.in_browser(page, own))
            for job in jobs:
                job.result()
    finally:
        for process in servers:
            process.kill()
            process.wait()
    show("Scripted readers", load.waits)
    missing, stored = lost(folder, load.acknowledged)
    print(f"Sent again after the kill: {len(load.retried)}. Stored: {stored:,} of {READERS * SCREENS:,}.")
    return missing == 0 and stored == READERS * SCREENS


def show(name, waits):
    median, tail = 1000 * np.percentile(waits, [50, 95])
    print(f"{name}: {len(waits):,} waits, median {median:.1f} ms, 95th percentile {tail:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pause", type=float, default=1, help="a reader's mean time on a screen")
    parser.add_argument("--side", type=int, default=512, help="of each picture")
    parser.add_argument("--browser", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "study"
        write_example(folder, Template.PROSTATE, count=22, side=options.side, readers=READERS)
        if not options.browser:
            return measure(folder, options.pause, None)
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            return measure(folder, options.pause, browser.new_page())


if __name__ == "__main__":
    sys.exit(0 if main() else "Answers were lost.")
