"""The committed dashboards."""

import json

from support.tools import ROOT

FILES = sorted((ROOT / "dashboards").glob("*.json"))
BOARDS = {path.stem.removeprefix("stallmeter-"): json.loads(path.read_text()) for path in FILES}
PANELS = {
    f"{name}/{panel['title']}": panel
    for name, board in BOARDS.items()
    for panel in board["panels"]
    if panel["type"] != "row"
}
