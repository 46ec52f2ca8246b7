"""Write a synthetic inbox with no labels, and stand in for the person who labels its rows.

python examples/make_inbox.py               # labels.csv, inbox.csv
python examples/make_inbox.py round1.csv    # Fills in that file's label column
"""

import csv
import itertools
import random
import sys
from pathlib import Path

TOPICS = {
    "refund": (
        "The customer wants their money back",
        ["I want my money back for the {}", "please reimburse me for the {}", "can I return the {} and be repaid"],
    ),
    "late_delivery": (
        "An order has not arrived",
        ["my {} has still not arrived", "where is the {} that I ordered", "the courier never came with my {}"],
    ),
    "damaged_item": (
        "A product is broken or faulty",
        ["the {} arrived cracked", "my {} stopped working after a day", "a part of the {} has snapped off"],
    ),
    "payment_problem": (
        "A card was declined or charged wrongly",
        ["I was billed twice for the {}", "my card was refused when I bought the {}", "the {} cost more than it said"],
    ),
    "product_question": (
        "A question before buying",
        ["does the {} come in blue", "how big is the {}", "when will the {} be back in stock"],
    ),
}
PRODUCTS = ["lamp", "kettle", "desk", "chair", "printer", "blender", "heater", "camera"]
FRAMES = ["{}", "Hello, {}.", "{}, thanks", "Good morning, {}. Please help."]


def messages() -> dict[str, str]:
    """Each text's true label."""
    return {
        frame.format(phrase.format(product)): label
        for label, (_, phrases) in TOPICS.items()
        for phrase, product, frame in itertools.product(phrases, PRODUCTS, FRAMES)
    }


def write(path: str, rows: list[dict[str, str]]) -> None:
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    truth = messages()
    if len(sys.argv) > 1:
        with Path(sys.argv[1]).open(encoding="utf-8-sig", newline="") as file:
            rows = [row | {"label": truth[row["text"]]} for row in csv.DictReader(file)]
        write(sys.argv[1], rows)
    else:
        write("labels.csv", [{"label": label, "description": about} for label, (about, _) in TOPICS.items()])
        texts = random.Random(0).sample(list(truth), len(truth))
        write("inbox.csv", [{"id": str(number), "text": text} for number, text in enumerate(texts, 1)])
