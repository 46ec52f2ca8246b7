"""Write the search tutorial's synthetic help centre into the current folder: questions.csv and articles.csv."""

import csv
from pathlib import Path

PRODUCTS = ["kettle", "lamp", "printer", "camera", "speaker", "bicycle"]
# For each topic: its article, and the ways in which customers ask for it
TOPICS = {
    "refund": (
        "Return the {} within 30 days, and we refund the full price to your card.",
        ["Can I get my money back for the {}?", "I no longer want the {}", "How do I send the {} back?"],
    ),
    "delivery": (
        "The {} ships within two working days. Track the parcel on your orders page.",
        ["When will my {} arrive?", "Where is the {} that I bought?", "My {} has not come yet"],
    ),
    "warranty": (
        "The {} has a two-year warranty. We repair or replace it free of charge.",
        ["My {} is broken", "The {} stopped working, what now?", "Who can fix my {}?"],
    ),
    "cleaning": (
        "Wipe the {} with a dry cloth. Never use solvents on it.",
        ["My {} is dirty", "How do I get stains off the {}?", "Can I wash the {}?"],
    ),
    "manual": (
        "The manual of the {} is a PDF on its product page.",
        ["How do I use the {}?", "I lost the instructions for my {}", "Is there a guide to the {}?"],
    ),
}
UNASKED = {
    "password": "To reset your password, follow the link on the sign-in page.",
    "newsletter": "To stop the newsletter, use the link at the bottom of any issue.",
}


def write(name: str, header: list[str], rows: list[tuple[str, str]]) -> None:
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    print(f"Wrote {len(rows)} rows to {name}")


if __name__ == "__main__":
    cases = [(product, topic, *texts) for product in PRODUCTS for topic, texts in TOPICS.items()]
    pairs = [(way.format(product), answer.format(product)) for product, _, answer, ways in cases for way in ways]
    articles = [(f"/{product}/{topic}", answer.format(product)) for product, topic, answer, _ in cases]
    write("questions.csv", ["question", "answer"], pairs)
    write("articles.csv", ["url", "answer"], articles + [(f"/{topic}", text) for topic, text in UNASKED.items()])
