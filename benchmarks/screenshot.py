"""Writes docs/page.png: the real server's page, explaining one statement.

python benchmarks/screenshot.py [options of gumption serve]
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Browser, Playwright, sync_playwright
from server import running

STATEMENT = "He eats his chips with toothpaste."
PICTURE = Path(__file__).parents[1] / "docs" / "page.png"


def launch(playwright: Playwright) -> Browser:
    """The Chromium on PATH, with its own calls to the network turned off."""
    flags = (
        "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync"
    )
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags.split())


def main() -> None:
    with running(*sys.argv[1:]) as (_, port), sync_playwright() as playwright:
        size = {"width": 880, "height": 600}
        page = launch(playwright).new_page(viewport=size, device_scale_factor=1.5)
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_label("Does it make sense?").fill(STATEMENT)
        page.keyboard.press("Enter")
        page.wait_for_selector(".gumption figure")
        page.get_by_label("Does it make sense?").blur()
        page.screenshot(path=PICTURE, full_page=True, animations="disabled")
    print(f"wrote {PICTURE}")


if __name__ == "__main__":
    main()
