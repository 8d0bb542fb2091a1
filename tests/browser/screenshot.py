"""Takes a picture of a report with one node selected: screenshot.py PAGE.html NODE OUT.png"""

import sys
from pathlib import Path

from chromium import new_tab


def main() -> None:
    page, node, picture = sys.argv[1:]
    with new_tab() as tab:
        tab.resize(1360, 850)
        tab.open(Path(page))
        tab.click_on("#search")
        tab.type(node)
        tab.press("Enter")
        # Ending the search brings the other nodes back to full colour.
        tab.evaluate("""{
            const box = document.getElementById("search");
            box.value = "";
            box.oninput();
            box.blur();
        }""")
        Path(picture).write_bytes(tab.screenshot())


if __name__ == "__main__":
    main()
