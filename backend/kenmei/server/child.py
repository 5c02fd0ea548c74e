"""The server's other processes. Each is started again if it dies, and ends when the server does, however that ends."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from kenmei import runtime
from kenmei.settings import Settings

log = logging.getLogger("kenmei.server")


def keep_running(settings: Settings, *arguments: str) -> None:
    def keep() -> None:
        while True:
            command = [sys.executable, "-P", "-m", __name__, *arguments]
            with subprocess.Popen(command, stdin=subprocess.PIPE, text=True, process_group=0) as child:
                assert child.stdin
                print(json.dumps(settings.revealed()), file=child.stdin, flush=True)
                log.warning("The %s stopped (status %d) and is started again.", arguments[0], child.wait())
            time.sleep(2)

    threading.Thread(target=keep, daemon=True).start()


def main(role: str, socket: str = "") -> None:
    runtime.prepare()
    settings = Settings.load(**json.loads(sys.stdin.readline()))

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    if role == "worker":
        from kenmei.loop.worker import Worker

        Worker(settings).run_forever()
    else:
        from kenmei.loop.engine import Engine
        from kenmei.server.engine_link import serve_engine

        serve_engine(Engine(settings), Path(socket))


if __name__ == "__main__":
    main(*sys.argv[1:])
