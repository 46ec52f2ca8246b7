"""Write synthetic support tickets for the guides into the current folder: march.csv, april.csv and recent.csv."""

from random import Random

from make_tickets import ticket, write

HEADER = ["text", "label"]


def main() -> None:
    rng = Random(0)
    tickets: dict[str, str] = {}
    while len(tickets) < 1500:
        tickets.setdefault(*ticket(rng))
    rows = [*tickets.items()]
    march = [row for row in rows[:400] if row[1] != "repairs"]  # That team was formed in April.
    write("march.csv", HEADER, [*march])
    write("april.csv", HEADER, [*march, *rows[400:1000]])
    write("recent.csv", HEADER, [*rows[950:]])  # As often happens, it overlaps the training data.


if __name__ == "__main__":
    main()
