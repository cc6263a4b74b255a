import json
from pathlib import Path

import pytest

from tests.compatibility import surface

SNAPSHOTS = sorted(Path(surface.__file__).parent.glob("*/integrations.json"))


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: path.parent.name)
def test_nothing_that_a_releases_integrations_offered_is_removed_or_narrowed(snapshot):
    assert surface.breaks(json.loads(snapshot.read_text()), surface.describe_integrations()) == []
