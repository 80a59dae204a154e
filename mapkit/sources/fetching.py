"""Polite, cached and resumable downloads."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
import platformdirs
from filelock import FileLock
from tqdm.auto import tqdm

from mapkit.errors import RefusalError, SourceError, WriteError

WAITS = (2.0, 8.0, 30.0)  # seconds before each new try
PAUSE, PAUSES = 0.5, {"loc.gov": 3.0}  # seconds between two calls to one site
MONTH = 30 * 86400
MAX_BYTES = 8 * 2**30
_LONGEST_WAIT = 120


def cache_folder() -> Path:
    """Where downloads are kept: ``MAPKIT_CACHE``, or the user's cache folder."""
    return Path(os.environ.get("MAPKIT_CACHE") or platformdirs.user_cache_dir("mapkit")).expanduser()


def cached(url: str, name: str) -> Path:
    """Give a URL its own place in the cache."""
    return cache_folder() / hashlib.sha256(url.encode()).hexdigest()[:16] / name


def fetch(url: str, target: Path, check: Callable[[Path], object], max_age: float = float("inf")) -> Path:
    """Download a file unless it is there already. It is kept only if `check` raises nothing.

    A cut-off download goes on from where it stopped, even in a later run.
    """
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(_lock(str(target))):
            if not target.exists() or time.time() - target.stat().st_mtime > max_age:
                part = target.with_name(f".part-{target.name}")
                _download(url, part)
                try:
                    check(part)
                    part.replace(target)
                finally:
                    part.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(
            f"Cannot write {target}: {error.strerror or error}. Make room, or set MAPKIT_CACHE."
        ) from error
    return target


def fetch_json(
    url: str, query: dict[str, Any] | None = None, problem: Callable[[dict], Any] = lambda answer: None
) -> dict:
    """Fetch a JSON object, and keep it for a month. `problem` finds an error that is reported with status 200."""

    def read(path: Path) -> dict:
        try:
            answer = json.loads(path.read_bytes())
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise SourceError(f"{url} did not answer with JSON. It may be down, or may be blocking programs.")
        if reported := problem(answer):
            raise SourceError(f"{url} reports an error: {str(reported)[:300]}. Try again later, or ask for less.")
        return answer

    full = str(httpx.URL(url, params=query)) if query else url
    return read(fetch(full, cached(full, "answer.json"), read, MONTH))


def _lock(name: str) -> Path:
    (folder := cache_folder() / "locks").mkdir(parents=True, exist_ok=True)
    return folder / hashlib.sha256(name.encode()).hexdigest()[:16]


def _download(url: str, part: Path) -> None:
    site = url.partition("?")[0]
    for wait in (*WAITS, None):
        try:
            return _try_download(url, part)
        except (httpx.UnsupportedProtocol, httpx.InvalidURL, httpx.TooManyRedirects) as error:
            raise SourceError(f"{site} is not a web address that can be fetched ({error}).") from error
        except httpx.HTTPStatusError as error:
            status, asked = error.response.status_code, error.response.headers.get("Retry-After", "")
            # A site that says when to come back is only busy. Any other refusal is final.
            may_return = asked.isdigit() and int(asked) <= _LONGEST_WAIT
            if status in (401, 403) or (status == 429 and not may_return):
                raise RefusalError(
                    f"{site} refuses these requests (status {status}). Wait, or save the file with a browser."
                ) from error
            if wait is None or (status < 500 and status != 429):
                raise SourceError(
                    f"{site} answers with status {status}. Check the address, or try again later."
                ) from error
            time.sleep(int(asked) if may_return else wait)
        except httpx.RequestError as error:
            if wait is None:
                raise SourceError(
                    f"{site} cannot be reached ({error!r}). Check the connection; a rerun will resume."
                ) from error
            time.sleep(wait)
    return None


def _try_download(url: str, part: Path) -> None:
    tag = part.with_name(f"{part.name}.etag")
    headers = {"User-Agent": f"mapkit/{version('mapkit-historical')}", "Accept-Encoding": "identity"}
    have = part.stat().st_size if part.exists() and tag.exists() else 0
    if have:  # If-Range makes the server start over if the file has changed
        headers |= {"Range": f"bytes={have - 1}-", "If-Range": tag.read_text("utf-8")}  # never past the end
    _pause(httpx.URL(url).host)
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=200) as response:
        response.raise_for_status()
        start = have - 1 if response.status_code == httpx.codes.PARTIAL_CONTENT else 0
        total = start + int(response.headers.get("Content-Length", 0))
        with (
            part.open("ab") as file,
            tqdm(
                desc=part.name[6:], total=total, initial=start, unit="B", unit_scale=True, delay=2, leave=False
            ) as bar,
        ):
            file.truncate(start)
            tag.unlink(missing_ok=True)
            if validator := response.headers.get("ETag") or response.headers.get("Last-Modified"):
                tag.write_text(validator, "utf-8")
            for chunk in response.iter_bytes():
                if max(total, start := start + file.write(chunk)) > MAX_BYTES:
                    raise SourceError(f"{url} is past the limit of {MAX_BYTES >> 30} GiB for a download.")
                bar.update(len(chunk))
    tag.unlink(missing_ok=True)


def _pause(host: str) -> None:
    """Space the calls to a site, whichever of this user's processes make them."""
    site = next((name for name in PAUSES if f".{host}".endswith(f".{name}")), host)
    with FileLock(lock := _lock(site)):
        last, pause = lock.with_suffix(".last"), PAUSES.get(site, PAUSE)
        if last.exists():
            time.sleep(min(max(last.stat().st_mtime + pause - time.time(), 0), pause))
        last.touch()
