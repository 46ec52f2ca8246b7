"""The server that one would write by hand around a run. Usage: python -m benchmarks.plain_server RUN PORT"""

import sys
from typing import Any

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

import lightning_text


class Body(BaseModel):
    inputs: str


if __name__ == "__main__":
    app, model = FastAPI(), lightning_text.load(sys.argv[1])

    @app.post("/predict")
    def predict(body: Body) -> list[dict[str, Any]]:
        scores = sorted(model.records(body.inputs)[0]["probabilities"].items(), key=lambda item: -item[1])
        return [{"label": label, "score": score} for label, score in scores]

    uvicorn.run(app, port=int(sys.argv[2]), log_level="warning")
