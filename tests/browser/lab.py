"""Drive a real JupyterLab, on the loopback interface, in headless Chromium."""

import ast
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlparse

import nbformat
from playwright.sync_api import sync_playwright

SERVER_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"


@contextmanager
def jupyter_lab(folder):
    """Yield a `Lab` with an empty notebook open in `folder`."""
    private = {name: str(folder / ".jupyter") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")}
    environment = os.environ | private | {"JUPYTER_TOKEN": secrets.token_hex(16)}
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(metadata=metadata), folder / "test.ipynb")
    with (folder / "server.log").open("w") as log, sync_playwright() as playwright:
        command = [sys.executable, "-m", "jupyterlab", *SERVER_OPTIONS]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            details = until(lambda: next((path.read_text() for path in folder.glob(".jupyter/jpserver-*.json")), ""))
            yield Lab(browser.new_page(viewport={"width": 1500, "height": 1150}), json.loads(details), folder)
        finally:
            server.terminate()
            server.wait()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "Timed out."
        time.sleep(0.05)
    return value


class Lab:
    def __init__(self, page, server, folder):
        self.page, self.folder, self.refused = page, folder, []
        page.route(lambda url: urlparse(url).hostname != "127.0.0.1", self._refuse)
        page.goto(f"http://127.0.0.1:{server['port']}/lab/tree/test.ipynb?token={server['token']}")
        self.wait_for_kernel()
        self.command("application:toggle-left-area")

    def _refuse(self, route):
        self.refused.append(route.request.url)
        route.abort()

    def wait_for_kernel(self):
        self.page.wait_for_function(f"{KERNEL}?.status === 'idle'", timeout=60_000)

    def command(self, name):
        self.page.evaluate("async name => { await jupyterapp.commands.execute(name) }", name)

    def run(self, code):
        """Run code in the notebook's only cell."""
        self.page.mouse.move(0, 0)
        self.page.evaluate(
            "code => jupyterapp.shell.currentWidget.content.widgets[0].model.sharedModel.setSource(code)", code
        )
        self.command("notebook:run-cell")
        errors = self.page.locator('.jp-OutputArea-output:has-text("Traceback")')
        assert not errors.count(), errors.inner_text()

    def show(self, code):
        """Run a cell that ends with a widget, named `w`, and wait for its picture."""
        self.run(code)
        self.page.locator(".mapkit-widget img.leaflet-image-layer").first.wait_for()
        self.settle()

    def execute(self, code, expression="None"):
        """Run code out of sight, after everything that the page has sent so far. Returns the expression's value."""
        reply = self.page.evaluate(
            f"async request => (await {KERNEL}.requestExecute(request).done).content",
            {"code": code, "silent": True, "user_expressions": {"value": f"repr({expression})"}},
        )
        value = reply.get("user_expressions", {}).get("value", reply)
        assert value["status"] == "ok", f"{value['ename']}: {value['evalue']}"
        return ast.literal_eval(ast.literal_eval(value["data"]["text/plain"]))

    def value(self, expression):
        self.settle()
        return self.execute("", expression)

    def settle(self):
        """Wait until the map has stopped and the kernel has answered."""
        for _ in range(2):
            self.page.wait_for_timeout(60)
            self.execute("")
            self.page.wait_for_function("!document.querySelector('.leaflet-pan-anim, .leaflet-zoom-anim')")

    def on_screen(self, x, y, number=0):
        """Find a sheet pixel on the page, from where the browser has put the whole-sheet picture."""
        view = "w.reference.view" if number else "w.view"
        width, height = self.value(f"({view}.frame.width, {view}.frame.height)")
        box = (
            self.page.locator(".leaflet-container").nth(number).locator("img.leaflet-image-layer").first.bounding_box()
        )
        return box["x"] + x * box["width"] / width, box["y"] + y * box["height"] / height

    def click(self, *points, number=0, double_last=False):
        spots = [self.on_screen(*point, number) for point in points]
        for spot in spots:
            (self.page.mouse.dblclick if double_last and spot is spots[-1] else self.page.mouse.click)(*spot)
        self.settle()

    def press(self, *keys):
        """Press keys with the pointer over the map."""
        self.page.locator(".leaflet-container").first.hover(position={"x": 90, "y": 20})
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def button(self, title):
        self.page.locator(".mapkit-widget").get_by_role("button", name=title).click()
        self.settle()

    def text(self):
        self.settle()
        return self.page.locator(".mapkit-widget").inner_text()

    def screenshot(self, name):
        self.settle()
        self.page.locator(".jp-OutputArea").first.screenshot(path=self.folder / f"{name}.png")
