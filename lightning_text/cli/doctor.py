"""`lt-run doctor`: what this machine has, and a few training steps on each of its devices."""

import json

from lightning_text.cli.arguments import CommandParser
from lightning_text.errors import UserError
from lightning_text.safe_text import printable


def main(argv: list[str]) -> None:
    parser = CommandParser("doctor", "Show versions, devices, the cluster, W&B and the cache, and try each device.")
    parser.add_argument("--json", action="store_true", help="print JSON instead of lines")
    args = parser.parse_args(argv)
    from lightning_text.training import doctor

    def show(title: str, text: str) -> None:
        if not args.json:
            print(printable(f"{title:<9} {text}"), flush=True)

    facts, tried = doctor.facts(), {}
    show("Versions", ", ".join(f"{name} {version or 'none'}" for name, version in facts["versions"].items()))
    for title, key in (("Cluster", "cluster"), ("Tracking", "wandb"), ("Cache", "cache"), ("Data", "data")):
        show(title, facts[key])
    for device in doctor.devices():
        show(device.name, device.description)
        tried[device.name] = trial = {"description": device.description} | doctor.try_out(device)
        works = f"trained {doctor.STEPS} steps in its default precision, {trial['precision']}"
        show("", f"FAILED: {trial['error']}" if trial["error"] else works)
    if args.json:
        print(json.dumps(facts | {"devices": tried}, indent=2))
    if failed := [name for name, trial in tried.items() if trial["error"]]:
        raise UserError(f"Training failed on {', '.join(failed)}. {tried[failed[0]]['error']}")
