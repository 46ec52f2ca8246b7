"""Write the tutorial's synthetic support tickets into the current folder: tickets.csv and new_tickets.csv."""

import csv
from pathlib import Path
from random import Random

PROBLEMS = {
    "account": [
        "I forgot my password and the reset link has expired.",
        "My profile is locked after three failed logins.",
        "Please change the username on my profile.",
        "The verification code never works when I sign in.",
    ],
    "billing": [
        "I was charged twice for the {item}.",
        "The invoice for the {item} shows the wrong amount.",
        "I am still waiting for my refund.",
        "My card was declined, but the payment went through.",
    ],
    "delivery": [
        "The parcel with my {item} has not arrived.",
        "The courier left the {item} at the wrong address.",
        "Tracking has shown my parcel at the depot since {day}.",
        "When will the {item} be shipped?",
    ],
    "repairs": [
        "The {item} is broken and will not switch on.",
        "There is a crack in the side of the {item}.",
        "The {item} rattles and overheats after a minute.",
        "A button on the {item} is loose.",
    ],
}
ASIDES = [
    "I ordered a {item} on {day}.",
    "I have been a customer for {number} years.",
    "It was meant as a present.",
    "I called on {day}, but nobody answered.",
    "This is the first time I have written.",
    "My neighbour has the same {item}.",
]
OPENINGS = ["Hello.", "Good morning.", "Sorry to bother you.", "I hope you can help."]
ENDINGS = ["Thank you.", "Please reply by {day}.", "What should I do?", "Could someone look into it?"]
ITEMS = ["kettle", "lamp", "blender", "radio", "toaster", "heater"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
MISFILED = 0.05  # As in real data, some labels are wrong.


def ticket(rng: Random) -> tuple[str, str]:
    team = rng.choice(list(PROBLEMS))
    middle = [rng.choice(PROBLEMS[team]), *rng.sample(ASIDES, rng.randint(1, 2))]
    rng.shuffle(middle)
    text = " ".join([rng.choice(OPENINGS), *middle, rng.choice(ENDINGS)])
    text = text.format(item=rng.choice(ITEMS), day=rng.choice(DAYS), number=rng.randint(2, 9))
    return text, rng.choice(list(PROBLEMS)) if rng.random() < MISFILED else team


def write(name: str, header: list[str], rows: list[tuple[object, ...]]) -> None:
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    print(f"Wrote {len(rows):,} synthetic tickets to {name}.")


def main() -> None:
    rng = Random(0)
    tickets: dict[str, str] = {}
    while len(tickets) < 2010:
        tickets.setdefault(*ticket(rng))
    rows = [(f"T{number}", text, team) for number, (text, team) in enumerate(tickets.items(), 1)]
    write("tickets.csv", ["ticket", "message", "category"], [*rows[:2000]])
    write("new_tickets.csv", ["ticket", "message"], [row[:2] for row in rows[2000:]])


if __name__ == "__main__":
    main()
