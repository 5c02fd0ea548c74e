"""A whole project: reading its tasks, learning the 1% that are annotated, and predicting all the others.

python benchmarks/project.py TASKS    Label Studio is the tests' stand-in
"""

import sys
import time
from pathlib import Path

from common import BUILDINGS, DATA, gigabytes, new_home, print_row, records, serving, spliced

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from kenmei.formats.vocabularies import read_vocabulary
from kenmei.labelstudio.layout import Control, write_config
from mock_studio import STAMP, MockStudio


def main(count: int) -> None:
    uses, real = read_vocabulary(DATA / BUILDINGS / "vocabulary.tsv"), records(BUILDINGS, "train")
    config = write_config(["text"], [Control("use", "class", uses)], "")
    mock = MockStudio(config, [{"data": {"text": text}} for text in spliced([one["summary"] for one in real], count)])
    annotated = count // 100
    for task, record in zip(mock.tasks, real[:annotated], strict=False):
        result = [{"from_name": "use", "type": "choices", "value": {"choices": record["labels"][:1]}}]
        task["data"]["text"] = record["summary"]
        task["annotations"].append({"id": task["id"], "result": result, "updated_at": STAMP})
    with new_home() as home, mock.running() as url:
        connection = {"KENMEI_LABEL_STUDIO_URL": url, "KENMEI_LABEL_STUDIO_TOKEN": "token"}
        with serving(home, **connection) as (http, server, _):
            start, first, peak = time.monotonic(), 0.0, 0.0
            http.post("/setup", json={"project": "1", "schema": config}).raise_for_status()
            while mock.predicted < count - annotated:
                time.sleep(1)
                first, peak = first if mock.predicted else time.monotonic() - start, max(peak, gigabytes(server))
    print_row("tasks", "first prediction (s)", "all predicted (s)", "peak memory (GB)", header=True)
    print_row(count, round(first), round(time.monotonic() - start), f"{peak:.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
