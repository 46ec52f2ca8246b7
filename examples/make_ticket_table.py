"""Write a table of synthetic support tickets into the current folder, as table.csv."""

from random import Random

from make_tickets import ASIDES, DAYS, ENDINGS, ITEMS, OPENINGS, PROBLEMS, write

SUBJECTS = {
    "account": ["Cannot sign in", "My profile"],
    "billing": ["Payment problem", "About my invoice"],
    "delivery": ["Where is my order?", "Late parcel"],
    "repairs": ["Faulty {item}", "The {item} is damaged"],
}
ANY_SUBJECT = ["Help", "A question", "My {item}", "Urgent"]
VAGUE = ["Something has gone wrong.", "I am not happy with the {item}.", "Please call me about my order."]
TEAMS = [*PROBLEMS, "returns"]
RETURN_DAYS = 30  # A faulty item goes to returns until then, and to repairs after. No text says so.
TOO_VAGUE, MISFILED = 0.15, 0.02


def ticket(rng: Random) -> tuple[str, str, str, int, str]:
    team, days = rng.choice(list(PROBLEMS)), rng.choice([1, 2, 3, 7, 14, 21, 30, 45, 60, 90, 180, 365])
    vague = rng.random() < TOO_VAGUE
    subject = rng.choice(ANY_SUBJECT if vague else ANY_SUBJECT + SUBJECTS[team])
    problem = rng.choice(VAGUE if vague else PROBLEMS[team])
    body = " ".join([rng.choice(OPENINGS), problem, *rng.sample(ASIDES, rng.randint(0, 2)), rng.choice(ENDINGS)])
    words = {"item": rng.choice(ITEMS), "day": rng.choice(DAYS), "number": rng.randint(2, 9)}
    if team == "repairs" and days <= RETURN_DAYS:
        team = "returns"
    if rng.random() < MISFILED:
        team = rng.choice([other for other in TEAMS if other != team])
    return subject.format(**words), body.format(**words), rng.choice(["email", "chat", "phone"]), days, team


def main() -> None:
    rng = Random(0)
    tickets = {row[:2]: row for row in (ticket(rng) for _ in range(6000))}  # No text comes twice.
    splits = rng.choices(["train", "val", "test"], [3, 1, 1], k=4000)
    rows = [(f"T{number}", *row, split) for number, (row, split) in enumerate(zip(tickets.values(), splits), 1)]
    write("table.csv", ["ticket", "subject", "body", "channel", "days_owned", "team", "split"], rows)


if __name__ == "__main__":
    main()
