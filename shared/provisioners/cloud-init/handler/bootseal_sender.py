# Delivers the report from a process of its own, so that no boot waits for the broker.
import glob
import json
import logging
import os
import random
import re
import select
import shutil
import signal
import subprocess
import time
from urllib.parse import urljoin

import requests
from bootseal_state import PATH, save

# The waits double up to the longest, and add up to about a day. The next boot starts again.
ATTEMPTS, LONGEST_WAIT = 400, 300
REDIRECTS = 5
# The agent exits with 0 where the broker gives one of the others.
FINAL = [0, 204, 400, 404, 409, 410, 413]
AGENT = ["/usr/bin/bootseal-guest", "report", "--file", "-"]
BUNDLE = "REQUESTS_CA_BUNDLE"
PROXY = re.compile("(?i).*_proxy$")
HOST_KEY = re.compile(r"(ssh|ecdsa)-[\w@.-]{1,64} [A-Za-z0-9+/]{1,3000}=?=?(?!\S)", re.A)


# Returns the environment that fetched the seed. Later stages have another, and the tenant's
# ca_certs may replace the system's authorities, so those are copied.
def route(folder):
    environ = {key: it for key, it in os.environ.items() if PROXY.match(key)}
    bundle = os.getenv(BUNDLE) or os.getenv("CURL_CA_BUNDLE")
    bundle = bundle or requests.utils.DEFAULT_CA_BUNDLE_PATH
    if os.path.isfile(bundle):
        bundle = shutil.copyfile(bundle, os.path.join(folder, "bootseal_ca.pem"))
    return {**environ, BUNDLE: bundle}


# Waits until the report has had its answer, but no longer than `patience` seconds.
def send_in_background(state, patience):
    ended, alive = os.pipe()
    if os.fork():
        os.close(alive)
        select.select([ended], [], [], patience)
        return os.close(ended)
    try:
        detach(alive)
        send(state)
    finally:
        os._exit(0)


# Whatever started cloud-init may wait for its output to end, and its signal handlers log a crash.
# Only `alive` stays open: the parent sees it close when this process ends.
def detach(alive):
    os.setsid()
    logging.disable(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    null = os.open(os.devnull, os.O_RDWR)
    for standard in range(3):
        os.dup2(null, standard)
    os.closerange(3, alive)
    os.closerange(alive + 1, 1024)


def send(state):
    url = state["url"] and state["url"] + "/report"
    if url:
        for key in list(filter(PROXY.match, os.environ)):
            del os.environ[key]
        os.environ.update(state["environ"])
    for attempt in range(ATTEMPTS):
        # After `cloud-init clean`, the disk is no longer this instance's.
        if not os.path.exists(PATH):
            return
        try:
            report = json.dumps(report_of(state)).encode()
            if url:
                outcome = post(url, report)
            else:
                outcome = subprocess.run(AGENT, input=report).returncode
        except Exception as error:
            outcome = type(error).__name__
        save({**state, "last": outcome, "is_answered": outcome in FINAL})
        if outcome in FINAL:
            return
        time.sleep(min(2**attempt, LONGEST_WAIT) * random.uniform(0.5, 1))


def post(url, report):
    # requests would follow most redirects with a GET.
    for _ in range(REDIRECTS):
        reply = requests.post(url, report, timeout=30, allow_redirects=False)
        if not reply.is_redirect:
            break
        url = urljoin(url, reply.headers["location"])
    # Some proxies answer 404 while the broker behind them is down.
    if reply.status_code == 404 and "problem+json" not in reply.headers.get("content-type", ""):
        return "NotTheBroker"
    return reply.status_code


def report_of(state):
    # The platform's failures sort first, so the limits on a report never hide one.
    failures = sorted(dict.fromkeys(map(tuple, state["failures"])), key=lambda it: it[0])[:50]
    keys = []
    for path in sorted(glob.glob("/etc/ssh/ssh_host_*_key.pub"))[:8]:
        with open(path, errors="replace") as file:
            keys.append(HOST_KEY.match(file.read()))
    keeps_seed = ["sh", "/var/lib/cloud/bootseal-keep-seed", "promise"]
    return {
        "state": "failed" if failures else "ready",
        "failures": [{"side": side, "step": step[:256] or "?"} for side, step in failures],
        "hostKeys": [it.group() for it in keys if it],
        "keepsSeed": bool(state["url"]) and subprocess.call(keeps_seed) == 0,
    }
