"""Texts that are files uploaded to Label Studio. They are copied into their tasks, where all else reads them."""

import logging
import re

from kenmei.labelstudio.client import LabelStudio, LabelStudioError
from kenmei.labelstudio.config import UPLOADS, Config
from kenmei.labelstudio.messages import Json, Task
from kenmei.labelstudio.task_data import merge_data

log = logging.getLogger(__name__)

MAX_BYTES = 2**20
PASSING = (0, 401, 429, 502, 503, 504)  # a missing file gives 500


def with_uploads(client: LabelStudio, project: int, config: Config, task: Task) -> Json:
    """The task's data. Only this project's own uploads are read, and only from the configured Label Studio."""
    texts = {}
    sources = {source for job in config.jobs for source in job.sources if source.uploaded}
    for source in sources:
        address = source.filled(task.data)
        if path := re.search(rf"/data/upload/{project}/(?!\.)(?:[\w.-]|%[89A-F][0-9A-F])+$", address):
            try:
                # Decoded as the editor does, so that offsets agree.
                texts[address] = source.raw(task.data) or client.file(path[0], MAX_BYTES).decode("utf-8-sig", "replace")
            except LabelStudioError as error:
                if error.status in PASSING:
                    raise
                log.warning("The upload of task %d was not read: %s", task.id, error)
    if texts and texts != task.data.get(UPLOADS):
        return merge_data(client, project, task.id, {UPLOADS: texts}, even_annotated=True)
    return task.data
