"""The bodies of requests and answers. FastAPI checks requests against them, and publishes them as OpenAPI."""

from typing import Literal

from pydantic import BaseModel, Field

from lightning_text.errors import UserError

INPUT_FORMS = '"text" for one text, ["a", "b"] for one pair, or [["t"], ["u"]] and [["a", "b"], ...] for a batch'


class _Request(BaseModel):
    """Clients send fields for other servers too. Those that would change the answer are refused, the rest ignored."""

    truncation_direction: Literal["right", "Right"] | None = Field(
        default=None, description="A long text loses its end."
    )


class Parameters(BaseModel):
    top_k: int | None = Field(default=None, ge=1, description="Give only this many labels.")
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = Field(
        default=None, description="If given, it must be the model's own: softmax for one label, sigmoid for several."
    )


class PredictRequest(_Request):
    inputs: str | list[str] | list[list[str]] = Field(description=INPUT_FORMS, examples=["A fine film."])
    parameters: Parameters | None = None
    raw_scores: bool | None = Field(default=None, description="Refused by a model that gives probabilities.")

    def strings(self, wants_pairs: bool) -> tuple[list[str], list[str] | None, bool]:
        """The texts, the second texts, and whether this is one example and not a batch."""
        inputs = [self.inputs] if isinstance(self.inputs, str) else self.inputs
        single = bool(inputs) and isinstance(inputs[0], str)
        examples: list = [inputs] if single else inputs
        for index, example in enumerate(examples):
            if len(example) != 1 + wants_pairs:
                raise UserError(
                    f"This model reads {'pairs of texts' if wants_pairs else 'single texts'}, but "
                    f"inputs{'' if single else [index]} has {len(example):,}. Send {INPUT_FORMS}."
                )
        return [example[0] for example in examples], [example[1] for example in examples if wants_pairs] or None, single


class RerankRequest(_Request):
    query: str
    texts: list[str]
    return_text: bool | None = None


class SearchRequest(_Request):
    query: str = Field(description="A question", examples=["How do I reset my password?"])
    top_k: int = Field(default=10, ge=1, description="The most rows to give.")


class EmbedRequest(_Request):
    inputs: str | list[str] = Field(description="A text, or a list of them")
    normalize: bool | None = Field(default=None, description="Scale each vector to length 1.")
    dimensions: None = None
    prompt_name: None = None


class Prediction(BaseModel):
    label: str
    score: float


class Rank(BaseModel):
    index: int
    score: float
    text: str | None = None


class Error(BaseModel):
    error: str
    error_type: str
