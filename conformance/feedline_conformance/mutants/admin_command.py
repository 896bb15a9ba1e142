"""Runs an admin command with one fault: `python -m ...admin_command FAULT COMMAND...`."""

import os
import subprocess
import sys


def main(fault: str, *command: str) -> int:
    words = list(command)
    match fault:
        case "exits-zero" if "--foreground" not in words:
            subprocess.run(words, check=False)
            return 0
        case "keeps-running" if "--stop" in words:
            return 0
        case "keeps-sessions" if {"-d", "--destroy_session"} & {*words}:
            return 0
        case "clamps-workers" if words[-2:] == ["-w", "0"]:
            words[-1] = "1"
    os.execv(words[0], words)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
