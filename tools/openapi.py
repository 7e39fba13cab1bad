"""Print the API's OpenAPI document, from which the web app's types are generated."""

import json
import tempfile
from pathlib import Path

from towpath.api.app import create_api, describe
from towpath.api.exposure import Exposure
from towpath.home import DEFAULT_PORT, Home
from towpath.node.node import Node

with tempfile.TemporaryDirectory() as folder:
    (home := Home(Path(folder))).create()
    print(json.dumps(describe(create_api(Node(home), Exposure("localhost", DEFAULT_PORT)))))
