"""Names that the platform's Python lacks."""

import pytest

TOOL = 'from wxokit import observable_tool\nimport helper\n@observable_tool\ndef count() -> int:\n    "Count."\n'
CODE = {
    "import uuid as ids\nmake = ids.uuid7": ["uuid.uuid7"],
    "from typing import Any, ReadOnly, TypeIs": ["typing.ReadOnly", "typing.TypeIs"],
    "from datetime import date\ndef read(text):\n    return date.strptime(text, '%Y')": ["datetime.date.strptime"],
    "import string.templatelib": ["string.templatelib"],
    "from string.templatelib import Template": ["string.templatelib"],
    "import os.path\nif os.name:\n    os.process_cpu_count()": ["os.process_cpu_count"],
    "import copy\ntry:\n    copy.replace(1)\nexcept ValueError:\n    pass": ["copy.replace"],
    "from datetime import datetime\ndatetime.strptime('1', '%d')": [],
    "def tidy(copy):\n    return copy.replace('a', 'b')": [],
    "from typing_extensions import TypeIs": [],
    "try:\n    from typing import TypeIs\nexcept (OSError, ImportError):\n    TypeIs = None": [],
    "import sys\nif sys.version_info[:2] >= (3, 13):\n    from copy import replace": [],
    "import uuid\nmake = uuid.uuid7 if hasattr(uuid, 'uuid7') else uuid.uuid4": [],
    "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from typing import TypeIs": [],
}


@pytest.mark.parametrize(("code", "names"), CODE.items())
def test_in_a_tools_helper(lint, code, names):
    found = lint({"counting.py": TOOL, "helper.py": code, "script.py": code}, "--select", "newer-python")
    assert [each["message"].split("`")[1] for each in found] == names
